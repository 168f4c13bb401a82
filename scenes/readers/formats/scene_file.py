"""A scene file that is being read: the files that it refers to, and notes on what is left out of it."""

from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from navol.errors import NavolError, require
from navol.scenes.readers.formats.contents import Part
from navol.scenes.readers.formats.textures import is_picture

LINES_OR_POINTS = "has lines or points, which are left out"
NO_UV = "has textured surfaces without texture coordinates, which keep a plain colour"
ANIMATED = "has animations, which are not played"


class SceneFile:
    def __init__(self, path: Path, used: list[Path]) -> None:
        """Every other file that is looked for, whether it is found or not, is appended to `used`."""
        self.path, self.used = path, used
        self._notes: dict[str, None] = {}
        self._pictures: dict[Path, bytes | None] = {}
        self._unread_textures: dict[str, None] = {}

    @property
    def notes(self) -> tuple[str, ...]:
        """Notes for the user on what was left out. Each is a phrase that follows the scene's name."""
        names = list(self._unread_textures)
        if len(names) > 1:
            return (*self._notes, f"has {len(names)} textures that cannot be read, such as {names[0]}")
        return (*self._notes, *(f"has a texture that cannot be read: {name}" for name in names))

    def note(self, phrase: str) -> None:
        self._notes[phrase] = None

    def refusal(self, feature: str, remedy: str) -> NavolError:
        return NavolError(f"{self.path} uses {feature}, which navol cannot read: {remedy}")

    def with_triangles(self, parts: list[Part]) -> list[Part]:
        """The parts that are not empty. A file that has none is refused."""
        parts = [part for part in parts if len(part.triangles)]
        if LINES_OR_POINTS in self._notes:
            require(parts, f"{self.path} holds no triangles, only points or lines: make a mesh of them")
        require(parts, f"{self.path} holds no triangles: export it with its visible surfaces")
        return parts

    def find(self, name: str, folder: Path | None = None) -> Path | None:
        """Return the path of a file that the scene refers to as `name`, or None. Nothing is downloaded.

        The name is relative to `folder`, by default the scene's own. The spellings that exporters use are all tried.
        """
        plain = unquote(name.strip()).replace("\\", "/").removeprefix("file://")
        for place in dict.fromkeys([name.strip(), plain, Path(plain).name]):
            with suppress(OSError, ValueError):  # A name that no file can have.
                file = (folder or self.path.parent) / place
                found = file.is_file()
                self.used.append(file)
                if found:
                    return file
        return None

    def need(self, name: str, folder: Path | None = None) -> Path:
        """Like `find`, but raise NavolError if the file is missing. It is for files that hold geometry."""
        if (file := self.find(name, folder)) is None:
            raise NavolError(f"{self.path} refers to {name}, which is missing: put it in the same folder")
        return file

    def texture(self, name: str, folder: Path | None = None) -> bytes | None:
        """Return the content of the image file `name`. If it is missing or damaged, add a note and return None."""
        if (file := self.find(name, folder)) is None:
            return self.checked_texture(name, None)
        if file not in self._pictures:
            try:
                picture = file.read_bytes()
            except OSError:
                picture = None
            self._pictures[file] = self.checked_texture(name, picture)
        return self._pictures[file]

    def checked_texture(self, name: str, picture: bytes | None) -> bytes | None:
        """The picture if it can be read. Otherwise its name is noted."""
        if picture and is_picture(picture):
            return picture
        self._unread_textures[name] = None
        return None
