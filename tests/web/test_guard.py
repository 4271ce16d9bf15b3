"""Only the browser that opened the link may use the console, and only from its own pages."""

import httpx2


async def test_only_the_launched_browser_is_served(ana):
    inbox = await ana.get("/")
    assert "Nothing waits for you" in inbox.text
    assert inbox.headers["content-security-policy"].startswith("default-src 'none'")
    assert inbox.headers["cache-control"] == "no-store"
    for path in ("/report.css", "/static/console.js"):
        assert (await ana.get(path)).status_code == 200

    async with httpx2.AsyncClient(trust_env=False) as other:
        used, wrong = ana.links[0], f"{ana.origin}/open?secret=é"
        for url in (used, wrong, ana.origin, f"{ana.url}/", f"{ana.url}/static/console.js"):
            refused = await other.get(url)
            assert refused.status_code == 403
            assert ana.url.removeprefix(ana.origin) not in refused.text
        cookie = (await other.get(ana.links[-1])).headers["set-cookie"]
    assert f"HttpOnly; Path={ana.url.removeprefix(ana.origin)}; SameSite=strict" in cookie


async def test_requests_from_other_sites_are_refused(ana):
    for method, headers in [
        ("GET", {"Host": "elsewhere.example"}),
        ("GET", {"Origin": "http://elsewhere.example"}),
        ("GET", {"Sec-Fetch-Site": "same-site"}),
        ("POST", {}),
        ("POST", {"Origin": "null"}),
        ("POST", {"Origin": f"{ana.origin}0"}),
    ]:
        assert (await ana.http.request(method, f"{ana.url}/", headers=headers)).status_code == 403
    assert (await ana.post("/")).status_code == 405
    assert (await ana.get("/nowhere")).status_code == 404
