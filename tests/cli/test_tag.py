from tests.support.clone import commit, git, measure


def test_a_clones_tags_reach_the_service_with_an_upload_or_later(perfdb, project):
    unmeasured = commit()
    git("tag", "v0.9")
    head = commit()
    perfdb("upload", measure(1))
    git("tag", "-a", "v1.0", "-m", "release")
    perfdb("upload", measure(1))

    def known():
        return dict(project.tags.values_list("name", "revision__commit"))

    assert known() == {"v1.0": head} and project.runs.count() == 1
    assert perfdb("tag")[:2] == (0, "Sent 2 tags.\n")
    assert known() == {"v1.0": head, "v0.9": unmeasured}
    assert perfdb("tag", "v7")[0] == 2
