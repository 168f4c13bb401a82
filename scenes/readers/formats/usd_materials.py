"""The base colour of USD materials: UsdPreviewSurface, MaterialX, OmniPBR, and those exported from Unreal."""

import math
import zipfile
from contextlib import suppress
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from pxr import Ar, Sdf, Usd, UsdShade

from navol.arrays import Floats
from navol.scenes.readers.formats.scene_file import SceneFile
from navol.scenes.readers.formats.textures import Wrap
from navol.scenes.readers.formats.usd_layers import NOT_A_FILE, beside

_COLOUR_INPUTS = (
    *("diffuseColor", "base_color"),
    *("diffuse_texture", "diffuse_color_constant"),
    *("BaseColor_Tex", "BaseColor_Color"),
)
_WRAPS: dict[str, Wrap] = {"mirror": "mirror", "clamp": "clamp", "black": "clamp", "constant": "clamp"}


class UvTransform(NamedTuple):
    scale: ArrayLike
    angle: float
    offset: ArrayLike


class Appearance(NamedTuple):
    colour: Floats | None = None
    """The linear RGB colour. It multiplies the picture."""
    picture: bytes | None = None
    primvar: str | None = None
    """The name of the primvar with the texture coordinates, or with the colour if there is no picture."""
    transforms: tuple[UvTransform, ...] = ()
    """The transforms of the texture coordinates, in the order in which they apply."""
    wraps: tuple[Wrap, Wrap] = ("repeat", "repeat")
    opacity: float = 1.0


class Materials:
    def __init__(self, file: SceneFile, time: Any) -> None:
        self._file, self._time = file, time
        self._appearance, self._picture = cache(self._read_appearance), cache(self._read_picture)

    def bound_to(self, prim: Any) -> Appearance:
        """Return the appearance of the material that is bound to a shape, or to a subset of its faces."""
        binding = UsdShade.MaterialBindingAPI(prim)
        found = (binding.ComputeBoundMaterial(purpose)[0] for purpose in ("", "preview", "full"))
        return self._appearance(material.GetPrim()) if (material := next(filter(None, found), None)) else Appearance()

    def _read_appearance(self, material: Any) -> Appearance:
        surfaces = [UsdShade.Material(material).ComputeSurfaceSource(context)[0] for context in ("", "mdl", "mtlx")]
        others = map(UsdShade.Shader, Usd.PrimRange(material, Usd.TraverseInstanceProxies()))
        shaders = list(filter(None, chain(surfaces, others)))
        found = (self._input_appearance(shader, name) for shader in shaders for name in _COLOUR_INPUTS)
        appearance = next(filter(None, found), Appearance())
        return appearance._replace(opacity=self._opacity(shaders[0])) if shaders else appearance

    def _opacity(self, shader: Any) -> float:
        """From constants alone. With a threshold, opacity only says what is cut out."""

        def number(name: str, default: float) -> float:
            source = _source(shader, name)
            if not source or UsdShade.Output.IsOutput(source):
                return default
            return self._colour(shader, name, default).mean()

        if shader.GetSourceAssetSubIdentifier("mdl") == "OmniGlass":
            return 0.0
        opacity = 1.0 if number("opacityThreshold", 0) else number("opacity", 1)
        opacity *= number("opacity_constant", 1) if number("enable_opacity", 0) else 1
        return float(opacity * (1 - number("transmission", 0)))

    def _input_appearance(self, shader: Any, name: str) -> Appearance | None:
        if not (source := _source(shader, name)):
            return None
        if UsdShade.Output.IsOutput(source):
            return self._node_appearance(UsdShade.Shader(source.GetPrim()))
        tint = self._colour(shader, "diffuse_tint")
        if source.GetTypeName() != Sdf.ValueTypeNames.Asset:
            return Appearance(self._colour(shader, name) * tint)
        if not (picture := self._picture_at(source)):
            return None
        return Appearance(
            tint, picture, None, (self._transform(shader, "texture_scale", "texture_rotate", "texture_translate"),)
        )

    def _node_appearance(self, node: Any) -> Appearance | None:
        """Return the appearance that a shader node gives to a colour input, or None if it cannot be read."""
        if not (source := _source(node, "file")):
            if primvar := self._primvar(node):
                return Appearance(primvar=primvar)
            self._file.note("has shader networks whose colour is not worked out")
            return None
        if not (picture := self._picture_at(source)):
            return Appearance(self._colour(node, "fallback")) if _source(node, "fallback") else None
        if self._colour(node, "bias", 0).any():
            self._file.note("has textures whose bias is not applied")
        transforms = [self._transform(node, "uvtiling", "", "uvoffset")]
        primvar = None
        seen = set()
        upstream = _upstream_node(node, "st") or _upstream_node(node, "texcoord")
        while upstream and upstream.GetPath() not in seen:
            seen.add(upstream.GetPath())
            if _source(upstream, "in"):
                transforms.insert(0, self._transform(upstream, "scale", "rotation", "translation"))
            primvar, upstream = self._primvar(upstream), _upstream_node(upstream, "in")

        def wrap(name: str, materialx_name: str) -> Wrap:
            return _WRAPS.get(self._value(node, name, self._value(node, materialx_name, "")), "repeat")

        wraps = wrap("wrapS", "uaddressmode"), wrap("wrapT", "vaddressmode")
        return Appearance(self._colour(node, "scale"), picture, primvar, tuple(transforms), wraps)

    def _value(self, shader: Any, name: str, default: Any) -> Any:
        source = _source(shader, name)
        value = source.Get(self._time) if source and source.GetTypeName() != Sdf.ValueTypeNames.Asset else None
        return default if value is None else value

    def _colour(self, shader: Any, name: str, default: float = 1) -> Floats:
        return np.resize(np.array(self._value(shader, name, default), float), 3)

    def _primvar(self, node: Any) -> str | None:
        return self._value(node, "varname", self._value(node, "geomprop", None))

    def _transform(self, node: Any, scale: str, degrees: str, offset: str) -> UvTransform:
        """Read a transform of texture coordinates from the node's inputs named `scale`, `degrees` and `offset`."""
        angle = math.radians(self._value(node, degrees, 0)) if degrees else 0
        return UvTransform(self._value(node, scale, 1), angle, self._value(node, offset, 0))

    def _picture_at(self, attribute: Any) -> bytes | None:
        # Read from the layer itself: asking the attribute would have the resolver look the asset up.
        for spec in attribute.GetPropertyStack(Usd.TimeCode.Default()):
            if spec.default is not None:
                if not (asset := getattr(spec.default, "path", "")):
                    return None
                if NOT_A_FILE.match(asset):
                    return self._file.checked_texture(asset, None)
                return self._picture(beside(spec.layer, asset))
        return None

    def _read_picture(self, asset: str) -> bytes | None:
        file, inner = Ar.SplitPackageRelativePathOuter(asset)
        self._file.used.append(Path(file))
        picture = None
        with suppress(OSError, KeyError, zipfile.BadZipFile):
            picture = zipfile.Path(file, inner).read_bytes() if inner else Path(file).read_bytes()
        return self._file.checked_texture(asset, picture)


def _source(shader: Any, name: str) -> Any:
    """The attribute that gives an input its value: an input that holds one, or the output of another node."""
    given = shader.GetInput(name)
    return next(iter(given.GetValueProducingAttributes()), None) if given else None


def _upstream_node(shader: Any, name: str) -> Any:
    """The node that is connected to an input."""
    source = _source(shader, name)
    return UsdShade.Shader(source.GetPrim()) if source and UsdShade.Output.IsOutput(source) else None
