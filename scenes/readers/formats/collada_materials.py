"""The diffuse colour or texture of a COLLADA material, and its opacity."""

from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np

from navol.arrays import Array
from navol.scenes.readers.formats.collada_document import ColladaDocument, numbers
from navol.scenes.readers.formats.scene_file import SceneFile
from navol.scenes.readers.formats.textures import WHITE, Wrap, colour_bytes

_WRAPS: dict[str, Wrap] = {"MIRROR": "mirror", "CLAMP": "clamp", "BORDER": "clamp"}


class Material(NamedTuple):
    colour: Array = WHITE
    picture: bytes | None = None
    texcoord: str = ""
    """The name by which an instance chooses the set of texture coordinates."""
    wraps: tuple[Wrap, Wrap] = ("repeat", "repeat")
    scale: tuple[float, float] = (1, 1)
    offset: tuple[float, float] = (0, 0)
    opacity: float = 1.0


def read_material(file: SceneFile, document: ColladaDocument, material: Element) -> Material | None:
    """Return the looks of a <material>, or None if its effect is missing."""
    instance = material.find("instance_effect")
    if instance is None or (effect := document.find(instance, instance.get("url", ""), "effect")) is None:
        return None
    return _diffuse(file, document, instance, effect)._replace(opacity=_opacity(effect))


def _opacity(effect: Element) -> float:
    """Exporters that have transparency the wrong way round give 0 for every solid material, so that counts as 1."""
    transparent = effect.find("profile_COMMON/technique/*/transparent")
    if transparent is None or (colour := transparent.find("color")) is None or len(rgba := numbers(colour)) != 4:
        return 1.0
    mode, factor = transparent.get("opaque", "A_ONE"), effect.find("profile_COMMON/technique/*/transparency/float")
    amount = _number(factor, 1) * float(rgba[3] if mode.startswith("A") else rgba[:3] @ (0.2127, 0.7152, 0.0721))
    return (amount if mode.endswith("ONE") else 1 - amount) or 1.0


def _diffuse(file: SceneFile, document: ColladaDocument, instance: Element, effect: Element) -> Material:
    parameters = {parameter.get("sid"): parameter for parameter in effect.iter("newparam")}
    parameters |= {parameter.get("ref"): parameter for parameter in instance.iter("setparam")}
    # Scans are often unlit, and then have their colour as an emission.
    paths = "profile_COMMON/technique/*/diffuse/*", "profile_COMMON/technique/constant/emission/*"
    given = next((found for path in paths for found in effect.iterfind(path)), None)
    if given is not None and given.tag == "param":
        given = parameters.get(given.get("ref"), given).find("float4")
    if given is None:
        return Material()
    if given.tag != "texture":
        colour = numbers(given)[:3]
        return Material(colour_bytes(colour) if len(colour) == 3 else WHITE)

    # From the sampler to the surface to the image. Exporters leave out either of the first two.
    name, nothing = given.get("texture", ""), Element("")
    sampler = parameters.get(name, nothing)
    name = sampler.findtext("*/source", name).strip()
    name = parameters.get(name, nothing).findtext("surface/init_from", name).strip()
    url = next((image.get("url", "") for image in sampler.iter("instance_image")), f"#{name}")
    image = document.find(effect, url, "image")
    picture = file.checked_texture(name, None) if image is None else _picture(file, document, image)

    def wrap(axis: str) -> Wrap:
        return _WRAPS.get(sampler.findtext(f"*/wrap_{axis}", "").strip(), "repeat")

    def placing(setting: str, default: float) -> tuple[float, float]:
        """Read a setting for u and v from the MAYA profile, which the Maya, 3ds Max and FBX exporters write."""
        u, v = (given.find(f"extra/technique/{setting}{axis}") for axis in "UV")
        return _number(u, default), _number(v, default)

    if _number(given.find("extra/technique/rotateUV"), 0):
        file.note("turns textures by Maya's rotateUV, which is left out")
    wraps = wrap("s"), wrap("t")
    return Material(WHITE, picture, given.get("texcoord", ""), wraps, placing("repeat", 1), placing("offset", 0))


def _number(element: Element | None, default: float) -> float:
    return default if element is None else float(np.append(numbers(element), default)[0])


def _picture(file: SceneFile, document: ColladaDocument, image: Element) -> bytes | None:
    if digits := image.findtext("data") or image.findtext("init_from/hex"):
        return file.checked_texture(image.get("id", ""), bytes.fromhex("".join(digits.split())))
    name = image.findtext("init_from/ref") or image.findtext("init_from") or image.get("id", "")
    return file.texture(name.strip(), document.folder(image))
