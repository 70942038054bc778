import re

import pytest
from axe_playwright_python.sync_playwright import Axe
from django.contrib.staticfiles.handlers import StaticFilesHandler
from playwright.sync_api import expect, sync_playwright

from perfdb.jobs.models import Schedule
from perfdb.jobs.schedules import run_now, save_schedule
from perfdb.projects.models import Project
from tests.support.runs import noisy, run
from tests.support.sweeps import sweep

PHONE = {"width": 375, "height": 700}
# In milliseconds. On a busy machine, Chromium is slow to load the chart library.
TIMEOUT = 90_000
expect.set_options(timeout=TIMEOUT)


@pytest.fixture(scope="module")
def browser(chromium):
    with pytest.MonkeyPatch.context() as patch, sync_playwright() as playwright:
        # Playwright keeps an event loop running, which Django mistakes for asynchronous code.
        patch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")
        # Leave static files to WhiteNoise, as in production: only it knows their hashed names.
        patch.setattr(StaticFilesHandler, "_should_handle", lambda *_: False)
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def open_page(browser, live_server, settings, project):
    """Opens a page in a browser profile of its own. Any error in a console fails the test."""
    settings.PERFDB_URL = live_server.url
    errors = []

    def new_page(signed_in_as=None, **options):
        context = browser.new_context(base_url=live_server.url, **options)
        if signed_in_as:
            session = signed_in_as.cookies["sessionid"].value
            context.add_cookies([{"name": "sessionid", "value": session, "url": live_server.url}])
        context.set_default_timeout(TIMEOUT)
        page = context.new_page()
        page.on("console", lambda line: line.type == "error" and errors.append(line.text))
        page.on("pageerror", lambda error: errors.append(error.message))
        return page

    yield new_page
    for context in browser.contexts:
        context.close()
    assert errors == []


def check_accessibility(page):
    violations = Axe().run(page).response["violations"]
    serious = [each for each in violations if each["impact"] in ("serious", "critical")]
    assert [(each["id"], each["nodes"][0]["html"]) for each in serious] == [], page.url


def drawn_points(page):
    expect(page.locator("#chart .scatterlayer .trace").first).to_be_attached()
    return page.locator("#chart .scatterlayer .trace").first.locator(".point")


def middle(locator):
    locator.scroll_into_view_if_needed()
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def test_the_sheriffs_morning(open_page, api, member, regression):
    member("maintainer", "sheriff")
    page = open_page()
    page.goto("/p/demo/")
    check_accessibility(page)
    page.get_by_label("User name or email").fill("sheriff@example.com")
    page.get_by_label("Password").fill("correct horse")
    page.keyboard.press("Enter")

    expect(page.get_by_role("heading", name="Alert inbox")).to_be_visible()
    page.keyboard.press("j")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_contain_text("worse bench wall_time")
    page.get_by_role("link", name="bench wall_time").click()
    page.mouse.move(*middle(drawn_points(page).nth(20)))
    expect(page.locator(".hovertext")).to_contain_text("c21")
    expect(page.locator(".annotation")).to_contain_text("worse")

    page.set_viewport_size(PHONE)
    expect(page.locator(".xtick")).to_have_count(2)

    page.get_by_role("link", name="Alert #").click()
    page.get_by_role("button", name="Assign to me").click()
    expect(page.get_by_text("assigned to sheriff").first).to_be_visible()
    page.get_by_label("Issue or pull request").fill("https://example.com/1")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Linked https://example.com/1")).to_be_visible()
    page.get_by_label("Comment").fill("It is the new allocator")
    page.get_by_role("button", name="Acknowledge").click()
    expect(page.get_by_text("State: Acknowledged")).to_be_visible()
    expect(page.locator(".events")).to_contain_text("It is the new allocator")
    assert [(each["state"], each["assignee"]) for each in api.alerts()] == [
        ("acknowledged", "sheriff")
    ]

    page.goto("/p/demo/alerts/")
    page.get_by_label("Select all alerts").check()
    page.get_by_role("button", name="False alarm").click()
    expect(page.get_by_text("No alerts here")).to_be_visible()


def test_the_authors_way_from_the_gate_to_a_run(open_page, api, member):
    api.post_history([{"slow": value, "same": 1.0} for value in noisy(1.0)])
    candidate = api.post_run(run(99, {"slow": 1.5, "same": 1.0}, branch="work", base="c20"))
    page = open_page(member("viewer"))
    page.goto(api.get(f"runs/{candidate['id']}/comparison/")["url"])
    expect(page.locator(".verdict")).to_contain_text("Regression")
    page.locator("tbody").get_by_role("link").first.click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("slow")

    points, runs = drawn_points(page), [point["run"] for point in api.history("slow")]
    (left, height), (right, _) = middle(points.nth(4)), middle(points.nth(9))
    page.mouse.move(left - 8, height)
    page.mouse.down()
    page.mouse.move(right + 8, height, steps=4)
    page.mouse.up()
    page.wait_for_url(f"**/?from={runs[4]}&to={runs[9]}")
    page.get_by_role("link", name="Log", exact=True).click()
    page.wait_for_url(f"**/?scale=log&from={runs[4]}&to={runs[9]}")
    expect(page.get_by_role("button", name="Reset zoom")).to_be_visible()
    place = middle(drawn_points(page).nth(6))
    page.mouse.move(*place)
    expect(page.locator(".hovertext")).to_contain_text("c7")
    page.mouse.click(*place)
    page.wait_for_url(f"**/runs/{runs[6]}/")


def test_a_dashboard_is_built_by_clicking_and_shared_by_its_link(open_page, api, member):
    system = {"hostname": "secret-host", "software": {"driver": "1"}, "own": "secret-path"}
    documents = [run(n, {}, entries=sweep(n, ("add", "mul")), system=system) for n in (1, 2, 3)]
    documents[2]["system"] = system | {"software": {"driver": "2"}, "own": "secret-other"}
    api.post_run(documents)
    api.send("annotations/", {"text": "left secret-host", "commit": "c2"})
    page = open_page(member("maintainer"))
    page.goto("/p/demo/")
    benchmarks = page.get_by_label("Project").get_by_role("link", name="Benchmarks")
    add, save = page.get_by_role("link", name="Add to dashboard"), page.get_by_text("Add panel")

    benchmarks.click()
    page.get_by_role("link", name="add", exact=True).click()
    page.locator(".panel.scaling").get_by_text("Add to dashboard").click()
    page.get_by_label("Title of the new dashboard").fill("Ops")
    save.click()
    benchmarks.click()
    page.get_by_text("12 series").first.click()
    page.get_by_role("link", name="192 µs").first.click()
    add.click()
    save.click()
    benchmarks.click()
    add.click()
    page.get_by_label("Heat map of change").click()
    expect(page.locator(".heat")).to_be_visible()
    save.click()
    page.get_by_role("link", name="All", exact=True).click()
    page.wait_for_url("**/?days=all")

    def seen(page):
        expect(page.locator(".panel")).to_have_count(3)
        parts = page.locator(".panel :is(h2, .axes, .legend, .heat)")
        return parts.evaluate_all("parts => parts.map(part => part.innerHTML)")

    colleague = open_page(member("viewer"))
    colleague.goto(page.url)
    assert seen(colleague) == seen(page)
    for kind, part in (("scaling", "polyline"), ("history", "polyline"), ("grid", ".heat")):
        expect(colleague.locator(f".panel.{kind} {part}").first).to_be_visible()
    colleague.mouse.move(*middle(colleague.locator(".history polyline")))
    expect(colleague.locator(".tip")).to_contain_text("128 µsc2")
    assert "secret-host" in colleague.content()

    Project.objects.update(public=True)
    stranger = open_page()
    stranger.goto(page.url)
    assert seen(stranger)[:3] == seen(page)[:3]
    assert "left [host]" in stranger.content()
    assert "secret" not in stranger.content()


def test_a_phone_sorts_benchmarks_by_noise(open_page, api, admin):
    levels = zip(noisy(1), noisy(1, noise=0.03), strict=True)
    api.post_history([{"calm": calm, "wild": wild} for calm, wild in levels])
    page = open_page(admin, viewport=PHONE)
    page.goto("/p/demo/benchmarks/")
    page.get_by_role("link", name="Noise").click()
    expect(page.locator("[data-row]").first).to_contain_text("wild")
    expect(page.get_by_text("· noise").first).to_be_visible()


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("<img src=x>", {"color_scheme": "light"}),
        ("長x" * 250, {"color_scheme": "dark", "viewport": PHONE}),
    ],
    ids=["light desktop", "dark phone"],
)
def test_every_page_is_accessible_and_fits(open_page, furnish, admin, name, options):
    page = open_page(admin, **options)
    for path in ["/", *furnish(name=name).html]:
        page.goto(path)
        if page.locator("#chart").count():
            drawn_points(page)
        assert page.evaluate("document.documentElement.scrollWidth - innerWidth") <= 0, path
        check_accessibility(page)


def test_a_lone_zero_draws_and_its_hover_stays_text(open_page, api, admin):
    text = '<b>a</b> $x_$ <a href="/">b</a> %{y}'
    api.post_run(run(1, 0.0, commit={"id": "<i>c</i>", "message": text}))
    page = open_page(admin)
    page.goto(f"{api.series()['url']}?scale=log")
    expect(drawn_points(page)).to_have_count(1)
    page.locator("#chart").press("End")
    expect(page.locator(".hovertext")).to_contain_text(text)
    expect(page.locator("#chart-reading")).to_contain_text("0 s at <i>c</i>")


def test_a_note_is_added_from_a_long_chart_which_loads_detail_on_zoom(open_page, api, admin):
    api.post_history(noisy(1.0, each=1200))
    page, text = open_page(admin, bypass_csp=True), "<b>driver</b> 580"
    page.goto(api.series()["url"])
    page.get_by_role("link", name="Annotate").click()
    page.get_by_label("Note", exact=True).fill(text)
    page.get_by_label("At a commit").fill("c600")
    page.keyboard.press("Enter")
    expect(page.locator(".annotation")).to_have_text(text)

    has_all = """() => { const xs = new Set(chart.data[0].x);
        return [...Array(40).keys()].every((offset) => xs.has(580 + offset)); }"""
    assert not page.evaluate(has_all)
    x, y = middle(page.locator("#chart"))
    page.mouse.move(x - 100, y)
    page.mouse.down()
    page.mouse.move(x + 100, y, steps=4)
    with page.expect_response("**/chart.json?from=*"):
        page.mouse.up()
    expect(page.get_by_role("link", name="PNG")).to_have_attribute("href", re.compile("from=.*to="))
    page.wait_for_function(has_all)


def test_results_appear_as_jobs_finish(open_page, project, api, admin):
    run_now(save_schedule(Schedule(project=project, name="nightly", suites=["cast"])))
    page = open_page(admin)
    page.clock.install()
    page.goto("/p/demo/")
    expect(page.get_by_text("The first runs are queued")).to_be_visible()
    api.post_history([1.0])
    page.clock.fast_forward(10_000)
    expect(page.get_by_text("One run so far")).to_be_visible()


def test_without_javascript_the_series_page_shows_an_image(open_page, api, admin, regression):
    page = open_page(admin, java_script_enabled=False)
    with page.expect_response("**/chart.png") as image:
        page.goto(api.series()["url"])
    assert image.value.headers["content-type"] == "image/png"
    expect(page.get_by_alt_text("history")).to_be_visible()


def test_the_api_reference_works_under_the_security_policy(open_page):
    page = open_page()
    page.goto("/api/docs/")
    # Of a list this long, only the routes in view are drawn.
    expect(page.get_by_text("/api/v1/projects/").first).to_be_visible()
    page.get_by_role("link", name="Back to perfdb").click()
    expect(page.locator(".brand")).to_be_visible()


def test_ticks_outlive_a_filter_and_a_page(open_page, api, admin):
    names = [f"case{number:02}" for number in range(60)]
    api.post_history([dict.fromkeys(names, value) for value in noisy(1.0)])
    values = {name: 9.0 - number / 10 for number, name in enumerate(names)}
    pk = api.post_run(run(99, values, branch="work", base="c20"))["id"]
    page = open_page(admin)
    page.goto(f"/p/demo/runs/{pk}/comparison/")
    page.get_by_label("Accept case00").check()
    page.get_by_label("Accept case01").check()
    page.get_by_role("link", name="Next").click()
    page.get_by_label("Accept case55").check()
    page.get_by_label("Filter the series").fill("case0")
    page.keyboard.press("Enter")
    expect(page.get_by_label("Accept case01")).to_be_checked()
    page.get_by_label("Accept case01").uncheck()
    expect(page.locator("[data-tick-count]")).to_have_text("2 ticked, of which 1 not shown")
    page.get_by_label("Reason").fill("worth it")
    page.keyboard.press("Enter")
    expect(page.locator("#accepted")).to_contain_text("worth it")
    expect(page.locator("[data-tick-count]")).to_have_text("0 ticked")
    assert sorted(each["case"] for each in api.list("acceptances/")) == ["case00", "case55"]
    check_accessibility(page)


def test_signing_in_through_openid_connect(open_page, oidc, api, settings):
    oidc.register(settings)
    oidc.set_user("ada", groups=["perf"])
    api.send("mappings/", {"kind": "oidc", "name": "perf", "role": "viewer"})
    page = open_page()
    # The provider's page links to a style sheet on the internet, and has no icon.
    page.route(
        lambda url: not url.startswith("http://localhost:") or url.endswith("/favicon.ico"),
        lambda route: route.fulfill(content_type="text/css", body=""),
    )
    page.goto("/p/demo/runs/")
    page.get_by_role("button", name="Continue with single sign-on").click()
    page.get_by_placeholder("sub").fill("ada")
    page.get_by_role("button", name="Authorize").click()

    expect(page).to_have_url(f"{settings.PERFDB_URL}/p/demo/runs/")
    page.get_by_text("ada", exact=True).click()
    page.get_by_role("link", name="Account").click()
    expect(page.get_by_text("Groups: perf")).to_be_visible()
    check_accessibility(page)


def test_the_sides_of_a_comparison_are_suggested_while_they_are_typed(open_page, api, admin):
    api.post_history([{"cast": {"params": {"dtype": "half"}, "wall_time": 1}}])
    page = open_page(admin)
    page.goto("/p/demo/compare/")
    option = page.locator("#sides option[value='main dtype=half']")
    expect(option).to_have_count(0)
    page.get_by_label("After", exact=True).fill("main dty")
    expect(option).to_have_count(1)
