"""The search calls of Pexels and Unsplash, and the host of their images."""

from newsposts_dagster_tests.fakes.server import FakeServer, Response, route
from newsposts_dagster_tests.fakes.site import picture


class FakePhotos(FakeServer):
    key = "photo-key-for-tests"

    def __init__(self, provider):
        self.provider = provider
        self.image = picture(kind="JPEG")
        self.empty = False
        super().__init__()
        self.image_url = f"{self.url}/cdn/harbour?ixid=M3w1"
        self.download_location = f"{self.url}/photos/harbour/download?ixid=M3w1"

    @property
    def settings(self):
        return {"provider": self.provider, "api_key": self.key, "api_url": self.url}

    def guard(self, request):
        given = request.headers.get("Authorization")
        if request.path.startswith("/cdn/"):
            return Response("The key is for the API alone", 400) if given else None
        if given != (self.key if self.provider == "pexels" else f"Client-ID {self.key}"):
            return Response({"errors": ["OAuth error: The access token is invalid"]}, 401)
        if request.path.startswith("/v1/") != (self.provider == "pexels"):
            return Response({"errors": ["Not found"]}, 404)
        return None

    def _found(self, request, most, orientations, key, photo):
        query = request.query
        if not query.get("query") or not 1 <= int(query.get("per_page", 10)) <= most:
            return Response({"errors": ["query or per_page is invalid"]}, 400)
        if query.get("orientation", "landscape") not in orientations:
            return Response({"errors": ["orientation does not have a valid value"]}, 400)
        return {key: [] if self.empty else [photo]}

    @route("GET", "/v1/search")
    def pexels(self, request):
        photo = {
            "id": 1,
            "url": f"{self.url}/photo/harbour-1/",
            "photographer": "Ada Lens",
            "photographer_url": f"{self.url}/@ada",
            "src": {"original": f"{self.url}/cdn/original", "landscape": self.image_url},
            "alt": "Cranes at dusk",
        }
        return self._found(request, 80, ("landscape", "portrait", "square"), "photos", photo)

    @route("GET", "/search/photos")
    def unsplash(self, request):
        photo = {
            "id": "harbour",
            "description": None,
            "alt_description": "Cranes at dusk",
            "urls": {"raw": f"{self.url}/cdn/original", "regular": self.image_url},
            "links": {"html": f"{self.url}/photos/harbour", "download_location": self.download_location},
            "user": {"name": "Ada Lens", "links": {"html": f"{self.url}/@ada"}},
        }
        return self._found(request, 30, ("landscape", "portrait", "squarish"), "results", photo)

    @route("GET", "/photos/harbour/download")
    def download(self, request):
        return {"url": self.image_url} if request.query.get("ixid") else Response({"errors": ["no ixid"]}, 400)

    @route("GET", "/cdn/harbour")
    def cdn(self, request):
        return Response(self.image, headers={"Content-Type": "image/jpeg"})
