"""Each feature of glTF that changes a scene's shape or base colour."""

import base64
import io
import json
import struct

import DracoPy
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from navol.errors import NavolError
from navol.scenes.readers.formats.contents import assemble
from navol.scenes.readers.formats.mesh_file import read_mesh_file
from navol.scenes.scene import GLASS, area_vectors

SQUARE = np.array([(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0)], "f4")
HALVES = np.array([0, 1, 2, 0, 2, 3], "u2")
COMPONENTS = {"i1": 5120, "u1": 5121, "i2": 5122, "u2": 5123, "u4": 5125, "f4": 5126}
QUARTER_TURN = [0, 0, 0.5**0.5, 0.5**0.5]
RED, GREEN, BLUE, WHITE = (255, 0, 0), (0, 255, 0), (0, 0, 255), (255, 255, 255)


class Model(dict):
    """A glTF document whose one node shows a unit square that faces +z."""

    def __init__(self, folder):
        super().__init__(asset={"version": "2.0"}, accessors=[], bufferViews=[], scenes=[{"nodes": [0]}])
        self.folder, self.data = folder, b""
        self.primitive = {"attributes": {"POSITION": self.accessor(SQUARE)}, "indices": self.accessor(HALVES)}
        self.attributes, self.node = self.primitive["attributes"], {"mesh": 0}
        self.update(meshes=[{"primitives": [self.primitive]}], nodes=[self.node])

    def view(self, data, **more):
        self["bufferViews"].append({"buffer": 0, "byteOffset": len(self.data), "byteLength": len(data), **more})
        self.data += data + bytes(-len(data) % 4)
        return len(self["bufferViews"]) - 1

    def accessor(self, values, **more):
        kind = {1: "SCALAR", 2: "VEC2", 3: "VEC3", 4: "VEC4", 16: "MAT4"}[values[0].size]
        form = {"componentType": COMPONENTS[values.dtype.str[1:]], "count": len(values), "type": kind}
        self["accessors"].append({"bufferView": self.view(values.tobytes()), **form, **more})
        return len(self["accessors"]) - 1

    def paint(self, uv=SQUARE[:, :2], kind="PNG", **reference):
        """With a texture that is red and green above, and blue and white below."""
        file = io.BytesIO()
        Image.fromarray(np.array([[RED, GREEN], [BLUE, WHITE]], np.uint8)).save(file, kind, lossless=True)
        self.attributes["TEXCOORD_0"], self.primitive["material"] = self.accessor(np.array(uv, "f4")), 0
        self.update(images=[{"bufferView": self.view(file.getvalue())}], textures=[{"source": 0}])
        self["materials"] = [{"pbrMetallicRoughness": {"baseColorTexture": {"index": 0, **reference}}}]

    def save(self, suffix=".gltf"):
        path, self["buffers"] = self.folder / f"model{suffix}", [{"byteLength": len(self.data)}]
        if suffix == ".gltf":
            self["buffers"][0]["uri"] = "data:;base64," + base64.b64encode(self.data).decode()
            path.write_text(json.dumps(self))
        else:
            text = json.dumps(self).encode()
            text += b" " * (-len(text) % 4)
            body = struct.pack("<I4s", len(text), b"JSON") + text + struct.pack("<I4s", len(self.data), b"BIN")
            path.write_bytes(struct.pack("<4sII", b"glTF", 2, 12 + len(body) + len(self.data)) + body + self.data)
        return path

    def read(self, suffix=".gltf"):
        contents = read_mesh_file(self.save(suffix), [])
        self.notes = contents.notes
        return assemble("", contents.parts, np.eye(3))


@pytest.fixture
def model(tmp_path):
    return Model(tmp_path)


def box_of(scene):
    return np.array([scene.triangles.min((0, 1)), scene.triangles.max((0, 1))])


def texel_at(scene, x, y):
    """On the unit square, whose texture coordinates change evenly."""
    weights = np.linalg.solve(np.vstack([scene.triangles[0, :, :2].T, np.ones(3)]), [x, y, 1])
    u, v = weights @ scene.uv[0]
    height, width, _ = (texture := scene.textures[0]).shape
    return tuple(texture[int(-v % 1 * height), int(u % 1 * width)].tolist())


@pytest.mark.parametrize("indexed", [True, False])
@pytest.mark.parametrize(("mode", "order"), [(4, HALVES), (5, [0, 1, 3, 2]), (6, [0, 1, 2, 3])])
def test_lists_strips_and_fans_give_the_same_square(model, mode, order, indexed):
    model.primitive |= {"mode": mode, "indices": model.accessor(np.array(order, "u1"))}
    if not indexed:
        del model.primitive["indices"]
        model.attributes["POSITION"] = model.accessor(SQUARE[order])
    assert area_vectors(model.read().triangles).tolist() == [[0, 0, 0.5]] * 2


@given(st.integers(0, 2**32), st.sampled_from(["i1", "u1", "i2", "u2", "f4"]), st.booleans(), st.booleans())
def test_accessors_of_any_type_stride_and_sparseness(tmp_path_factory, seed, kind, normalized, binary):
    model, rng = Model(tmp_path_factory.mktemp("gltf")), np.random.default_rng(seed)
    stored = rng.integers(-128 if kind[0] == "i" else 0, 128, (4, 8)).astype(kind)
    replacement, row = rng.integers(0, 128, 3).astype(kind), int(rng.integers(4))
    sparse = {
        "count": 1,
        "indices": {"bufferView": model.view(bytes([row])), "componentType": 5121},
        "values": {"bufferView": model.view(replacement.tobytes())},
    }
    normalized = normalized and kind != "f4"
    view = model.view(stored.tobytes(), byteStride=8 * stored.itemsize)
    place = {"bufferView": view, "byteOffset": 4 * stored.itemsize, "componentType": COMPONENTS[kind]}
    model["accessors"][0] |= place | {"sparse": sparse, "normalized": normalized}
    points = stored[:, 4:7].astype(float)
    points[row] = replacement
    points = (points / np.iinfo(kind).max).clip(-1) if normalized else points
    assert np.allclose(model.read(".glb" if binary else ".gltf").triangles.reshape(-1, 3), points[HALVES])


def test_an_accessor_with_no_buffer_view_starts_as_zeros(model):
    indices = {"bufferView": model.view(bytes([1, 2, 3])), "componentType": 5121}
    sparse = {"count": 3, "indices": indices, "values": {"bufferView": model.view(SQUARE[1:].tobytes())}}
    model["accessors"][0] = {"componentType": 5126, "count": 4, "type": "VEC3", "sparse": sparse}
    assert (model.read().triangles.reshape(-1, 3) == SQUARE[HALVES]).all()


def test_only_the_visible_nodes_of_the_default_scene_are_read(model):
    hidden = {"mesh": 0, "children": [2], "extensions": {"KHR_node_visibility": {"visible": False}}}
    camera = {"camera": 0, "children": [4], "translation": [5, 0, 0], "rotation": QUARTER_TURN, "scale": [2, 1, 1]}
    detailed = {"mesh": 0, "translation": [1, 0, 0], "extensions": {"MSFT_lod": {"ids": [5]}}}
    model["nodes"] += [hidden, {"mesh": 0}, camera, detailed, {"mesh": 0}]
    model.update(scene=1, scenes=[{"nodes": [0]}, {"nodes": [1, 3]}], extensionsRequired=["KHR_node_visibility"])
    scene = model.read()
    assert len(scene.triangles) == 2 and np.allclose(box_of(scene), [(4, 2, 0), (5, 4, 0)])
    assert model.notes == ("holds 2 scenes, of which only the default one is read",)


@pytest.mark.parametrize(
    ("outer", "inner"), [([-1, 1, 1], [1, 1, 1]), ([-1, 1, 1], [1, -1, 1]), ([1, 1, 1], [1, -1, 1])]
)
def test_a_mirrored_surface_keeps_its_front_and_its_colours(model, outer, inner):
    model["nodes"] = [{"scale": outer, "children": [1]}, {"mesh": 0, "scale": inner}]
    model.attributes["COLOR_0"] = model.accessor(SQUARE)
    scene = model.read()
    assert (area_vectors(scene.triangles)[:, 2] == 0.5).all() and (scene.colours == 255 * abs(scene.triangles)).all()


def test_gpu_instances_are_placed_within_their_node(model):
    columns = {"TRANSLATION": [(0, 0, 1), (0, 0, 2)], "ROTATION": [QUARTER_TURN, (0, 0, 0, 1)]}
    columns["SCALE"] = [(1, 1, 1), (-2, 1, 1)]
    attributes = {name: model.accessor(np.array(values, "f4")) for name, values in columns.items()}
    model.node |= {"translation": [10, 0, 0], "extensions": {"EXT_mesh_gpu_instancing": {"attributes": attributes}}}
    model.attributes["COLOR_0"] = model.accessor(SQUARE)
    scene = model.read()
    assert np.allclose(area_vectors(scene.triangles)[:, 2], [0.5, 0.5, 1, 1])
    assert np.allclose(scene.triangles[(scene.colours == RED).all(2)], [(10, 1, 1), (8, 0, 2)])


def test_morph_targets_take_the_weights_of_the_node_or_else_the_mesh(model):
    model.primitive["targets"] = [{"POSITION": model.accessor(np.tile(np.array([0, 0, 4], "f4"), (4, 1)))}]
    model["meshes"][0]["weights"] = [0.5]
    model["nodes"].append({"mesh": 0, "weights": [0.25]})
    model["scenes"][0]["nodes"].append(1)
    assert sorted(model.read().triangles[:, 0, 2]) == [1, 1, 2, 2]


def test_a_skin_is_placed_by_its_joints_and_not_by_its_node(model):
    model.node |= {"skin": 0, "translation": [100, 0, 0]}
    model["nodes"] += [{"translation": [0, 0, 3], "children": [2]}, {"translation": [0, 0, 4]}]
    inverses = np.tile(np.eye(4, dtype="f4"), (2, 1, 1))
    inverses[:, 3, 2] = -1
    model["skins"] = [{"joints": [1, 2], "inverseBindMatrices": model.accessor(inverses)}]
    model.attributes["JOINTS_0"] = model.accessor(np.tile(np.array([0, 1, 0, 0], "u1"), (4, 1)))
    weights = np.array([(1, 0, 0, 0), (0, 1, 0, 0), (0.5, 0.5, 0, 0), (1, 0, 0, 0)], "f4")
    model.attributes["WEIGHTS_0"] = model.accessor(weights)
    assert model.read().triangles[0].tolist() == [[0, 0, 2], [1, 0, 6], [1, 1, 4]]


def test_draco_gives_its_own_points_faces_and_colours(model):
    data = DracoPy.encode(SQUARE, HALVES.reshape(2, 3), colors=(255 * SQUARE).astype("u1"))
    position, colour = sorted(DracoPy.decode(data).attributes, key=lambda attribute: attribute["attribute_type"])
    model.attributes["COLOR_0"] = model.accessor(np.zeros((4, 3), "u1"), normalized=True)
    for accessor in model["accessors"]:
        del accessor["bufferView"]
    ids = {"POSITION": position["unique_id"], "COLOR_0": colour["unique_id"]}
    model.primitive["extensions"] = {"KHR_draco_mesh_compression": {"bufferView": model.view(data), "attributes": ids}}
    scene = model.read()
    assert np.allclose(area_vectors(scene.triangles), [0, 0, 0.5], atol=1e-3)
    assert (scene.colours == 255 * scene.triangles.round()).all()


def test_colour_factors_and_vertex_colours_are_linear(model):
    model.primitive["material"] = 0
    model["materials"] = [{"pbrMetallicRoughness": {"baseColorFactor": [0.5, 0.2158605, 0.002, 1]}}]
    assert (model.read().colours == (188, 128, 7)).all()
    model.attributes["COLOR_0"] = model.accessor(np.full((4, 4), 32768, "u2"), normalized=True)
    assert (model.read().colours == (137, 92, 3)).all()
    del model.primitive["material"]
    assert (model.read().colours == 188).all()


def test_specular_glossiness_gives_the_diffuse_colour_and_texture(model):
    model.paint()
    diffuse = {"diffuseFactor": [1, 0.5, 0, 1], "diffuseTexture": {"index": 0}}
    model["materials"] = [{"extensions": {"KHR_materials_pbrSpecularGlossiness": diffuse}}]
    scene = model.read()
    assert (scene.colours == (255, 188, 0)).all() and texel_at(scene, 0.7, 0.2) == GREEN


def test_a_texture_transform_scales_then_turns_then_moves_the_set_that_it_names(model):
    transform = {"scale": [2, 3], "rotation": np.pi / 2, "offset": [0.25, 0.5], "texCoord": 1}
    model.paint(np.zeros((4, 2)), extensions={"KHR_texture_transform": transform})
    model.attributes["TEXCOORD_1"] = model.accessor((255 * SQUARE[:, :2]).astype("u1"), normalized=True)
    with_v_down = model.read().uv[0] * [1, -1] + [0, 1]
    assert np.allclose(with_v_down, [(0.25, 0.5), (0.25, -1.5), (3.25, -1.5)])


@pytest.mark.parametrize(("wrap", "seen"), [(10497, "010101"), (33648, "100110"), (33071, "000111")])
def test_a_sampler_repeats_mirrors_or_clamps_each_axis(model, wrap, seen):
    model.paint(3 * SQUARE[:, :2] - 1)
    model["textures"][0]["sampler"], places = 0, (np.arange(6) + 0.5) / 6
    model["samplers"] = [{"wrapS": wrap}]
    scene = model.read()
    assert [texel_at(scene, x, 0.4) for x in places] == [(RED, GREEN)[int(digit)] for digit in seen]
    model["samplers"] = [{"wrapT": wrap}]
    scene = model.read()
    assert [texel_at(scene, 0.4, y) for y in places] == [(RED, BLUE)[int(digit)] for digit in seen]


def test_a_webp_texture_is_read_and_a_basis_one_is_noted(model):
    model.paint(kind="WEBP")
    model["textures"] = [{"extensions": {"EXT_texture_webp": {"source": 0}}}]
    assert texel_at(model.read(), 0.2, 0.7) == BLUE and not model.notes
    model["images"] = [{"bufferView": model.view(b"\xabKTX 20\xbb"), "mimeType": "image/ktx2"}]
    model.update(textures=[{"extensions": {"KHR_texture_basisu": {"source": 0}}}])
    model["extensionsRequired"] = ["KHR_texture_basisu"]
    assert not model.read().textures and model.notes == ("has a texture that cannot be read: image 0 (image/ktx2)",)


def test_what_is_left_out_is_noted(model):
    model["meshes"][0]["primitives"].append(model.primitive | {"mode": 3})
    model["extensionsUsed"] = ["KHR_lights_punctual", "EXT_meshopt_compression", "ACME_doors"]
    assert len(model.read().triangles) == 2
    assert model.notes == (
        "is read without its optional extension ACME_doors",
        "has lines or points, which are left out",
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"extensionsRequired": ["ACME_doors"]}, "uses the extension ACME_doors"),
        ({"extensionsRequired": ["EXT_meshopt_compression"]}, "uses the extension EXT_meshopt_compression"),
        ({"asset": {"version": "1.0"}}, "uses glTF 1.0"),
        ({"nodes": [{"mesh": 0, "children": [1]}, {"children": [0]}]}, "its own ancestor"),
        ({"nodes": [{"children": [1, 2]}, {"children": [2]}, {"mesh": 0}]}, "node 2 has two parents"),
        ({"bufferViews": [{"buffer": 0, "byteLength": 44}]}, "past the end of buffer view 0"),
        ({"bufferViews": [{"buffer": 0, "byteLength": 999}]}, "buffer 0 is cut short"),
    ],
)
def test_what_cannot_be_read_is_refused_by_name(model, change, message):
    model.update(change)
    with pytest.raises(NavolError, match=rf"model\.gltf.*{message}"):
        model.read()


def test_instances_of_strips_count_towards_the_limit_before_any_buffer_is_read(model):
    model["accessors"][0]["count"], model["accessors"][1]["count"] = 1000, 20_002
    model.primitive["mode"] = 5
    model.node["extensions"] = {"EXT_mesh_gpu_instancing": {"attributes": {"TRANSLATION": 0}}}
    with pytest.raises(NavolError, match="20,000,000 triangles, over the limit"):
        model.read()


@pytest.mark.parametrize(
    ("material", "glass"),
    [
        ({"alphaMode": "BLEND", "pbrMetallicRoughness": {"baseColorFactor": [1, 1, 1, 0.3]}}, True),
        ({"alphaMode": "BLEND", "pbrMetallicRoughness": {"baseColorFactor": [1, 1, 1, 0.9]}}, False),
        ({"pbrMetallicRoughness": {"baseColorFactor": [1, 1, 1, 0.3]}}, False),
        ({"alphaMode": "BLEND"}, False),
        ({"extensions": {"KHR_materials_transmission": {"transmissionFactor": 1}}}, True),
    ],
)
def test_a_transparent_material_is_glass(model, material, glass):
    model.primitive["material"], model["materials"] = 0, [material]
    assert (model.read().texture_of == GLASS).tolist() == [glass] * 2
