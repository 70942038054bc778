import pytest
from django.core.management import CommandError, call_command

from perfdb.projects.models import Project
from perfdb.projects.tokens import find_token


def test_a_new_project_is_private_and_its_alerts_reach_the_admin(db, settings):
    settings.PERFDB_ADMIN_EMAIL = "sheriff@example.com"
    call_command("create_project", "parser")
    project = Project.objects.get()
    assert not project.public and project.subscriptions.get().email == "sheriff@example.com"


@pytest.mark.parametrize("slug", ["demo", "Two Words"])
def test_a_taken_or_malformed_slug_is_refused(project, slug):
    with pytest.raises(CommandError, match=slug):
        call_command("create_project", slug)


def test_only_the_token_is_printed(project, capsys):
    call_command("create_token", "demo", "--scope", "upload")
    assert find_token(capsys.readouterr().out.removesuffix("\n")).scope == "upload"
