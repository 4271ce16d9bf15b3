"""A running console, as a plain HTTP client or a browser reaches it."""

import html
import re

import httpx2


class Console:
    def __init__(self, links, task):
        self.links, self.task = links, task
        self.origin = links[0].partition("/open")[0]
        self.http = httpx2.AsyncClient(trust_env=False, follow_redirects=True, timeout=30)

    async def log_in(self):
        welcome = await self.http.get(self.links[-1])
        self.url = self.origin + re.search(r'href="(.+)/"', welcome.text)[1]

    async def get(self, path):
        return await self.http.get(self.url + path)

    async def post(self, path, data=None, files=None):
        headers = {"Origin": self.origin}
        return await self.http.post(self.url + path, data=data, files=files, headers=headers)

    async def open(self, page, path="/"):
        """Log a Playwright page in, and go to `path`."""
        await page.goto(self.links[-1])
        await page.wait_for_selector("main")
        if path != "/":
            await page.goto(self.url + path)


def field(response, name):
    """The value of a form's hidden field."""
    return html.unescape(re.search(f'name="{name}" value="(.*?)"', response.text)[1])


def words(response):
    """What a page says, without its markup."""
    return " ".join(html.unescape(re.sub("<.*?>", "", response.text)).split())
