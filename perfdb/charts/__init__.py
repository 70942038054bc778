"""Images drawn with matplotlib, for mail, embedding and readers without JavaScript."""
