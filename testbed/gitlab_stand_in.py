"""GitLab's REST API, version 4, as its documentation and source describe it."""

from types import SimpleNamespace

from testbed.forge_stand_in import Answer, StandIn, route

PROJECT = "/projects/team%2Ftools%2Fcode"
NOTES = f"{PROJECT}/merge_requests/{{iid}}/notes"
# By GitLab's name, the name that tests use.
STATES = {"pending": "pending", "success": "success", "failed": "failure"}


class GitLabStandIn(StandIn):
    kind, prefix, path = "gitlab", "/api/v4", "team/tools/code"

    @route("GET", "/user")
    def get_user(self, request):
        return {"username": request.user}

    @route("GET", PROJECT)
    def get_project(self, request):
        permissions = {"project_access": {"access_level": 30}, "group_access": None}
        return {"visibility": self.visibility, "permissions": permissions}

    @route("GET", f"{PROJECT}/repository/commits")
    def list_commits(self, request):
        return self.page(request, list(map(_commit, self.ancestors(request.query["ref_name"]))))

    @route("POST", f"{PROJECT}/statuses/{{sha}}")
    def set_status(self, request, commit):
        body, state = request.body, STATES[request.body["state"]]
        assert body.keys() <= {"state", "name", "target_url", "description"}
        assert all(len(text) <= 255 for text in body.values())
        if state == "pending" and self.states(commit)[-1:] == ["pending"]:
            raise Answer(400, "Cannot transition status via :enqueue from :pending")
        self.statuses.append(SimpleNamespace(commit=commit, state=state, text=body["description"]))
        return {"status": body["state"]}

    @route("GET", f"{PROJECT}/merge_requests/{{iid}}")
    def get_request(self, request, number):
        return _merge_request(self.find(self.pulls, number=number))

    @route("GET", f"{PROJECT}/repository/commits/{{sha}}/merge_requests")
    def list_requests(self, request, commit):
        return self.page(request, list(map(_merge_request, self.pulls_with(commit))))

    @route("GET", NOTES)
    def list_notes(self, request, number):
        notes = [_note(each) for each in self.notes if each.on == int(number)]
        return self.page(request, notes if request.query.get("sort") == "asc" else notes[::-1])

    @route("POST", NOTES)
    def make_note(self, request, number):
        return _note(self.add_note(number, _checked(request.body["body"]), request.user))

    @route("PUT", f"{NOTES}/{{note_id}}")
    def edit_note(self, request, number, pk):
        note = self.find(self.notes, id=pk, on=number)
        note.body = _checked(request.body["body"])
        return _note(note)

    @route("DELETE", f"{NOTES}/{{note_id}}")
    def delete_note(self, request, number, pk):
        self.notes.remove(self.find(self.notes, id=pk, on=number))

    @route("GET", f"{PROJECT}/issues")
    def list_issues(self, request):
        return self.page(request, list(map(self._issue, reversed(self.issues))))

    @route("POST", f"{PROJECT}/issues")
    def make_issue(self, request):
        title, body = request.body["title"], _checked(request.body["description"])
        return self._issue(self.add_issue(title, body, request.user))

    @route("GET", f"{PROJECT}/issues/{{iid}}")
    def get_issue(self, request, number):
        return self._issue(self.find(self.issues, number=number))

    @route("PUT", f"{PROJECT}/issues/{{iid}}")
    def edit_issue(self, request, number):
        closed = {"close": True, "reopen": False}[request.body["state_event"]]
        self.find(self.issues, number=number).closed = closed
        return self.get_issue(request, number)

    @route("GET", f"{PROJECT}/issues/{{iid}}/notes")
    def list_issue_notes(self, request, number):
        self.find(self.issues, number=number)
        return self.list_notes(request, number)

    @route("POST", f"{PROJECT}/issues/{{iid}}/notes")
    def make_issue_note(self, request, number):
        self.find(self.issues, number=number)
        return self.make_note(request, number)

    def _issue(self, issue):
        return {
            "iid": issue.number,
            "web_url": f"{self.url}/-/issues/{issue.number}",
            "state": "closed" if issue.closed else "opened",
            "author": {"username": issue.author},
            "description": issue.body,
        }


def _checked(body):
    assert not [line for line in body.splitlines() if line.startswith("/")], "a quick action"
    return body


def _commit(commit):
    return {
        "id": commit.id,
        "parent_ids": commit.parents,
        "committed_date": commit.time.replace("Z", ".000+00:00"),
        "author_name": "Ada",
        "author_email": "ada@example.com",
        "message": commit.message,
    }


def _merge_request(pull):
    return {"iid": pull.number, "state": "merged" if pull.merged else "opened", "sha": pull.head}


def _note(note):
    return {"id": note.id, "author": {"username": note.author}, "body": note.body}
