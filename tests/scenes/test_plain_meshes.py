"""PLY, OBJ and STL files, as their many writers lay them out."""

import struct
from contextlib import suppress

import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from navol.errors import NavolError
from navol.scenes.readers.formats.contents import assemble
from navol.scenes.readers.formats.mesh_file import read_mesh_file
from navol.scenes.scene import GLASS, area_vectors

ENCODINGS = {"ascii": "", "binary_little_endian": "<", "binary_big_endian": ">"}
CODES = {"uchar": "B", "short": "h", "uint16": "H", "int": "i", "float": "f", "double": "d"}
XYZ = ["float x", "float y", "float z"]
SQUARE = [(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0)]
OBJ_SQUARE = "".join(f"v {x} {y} {z}\nvt {x} {y}\n" for x, y, z in SQUARE)


def read(path):
    contents = read_mesh_file(path, [])
    return assemble("", contents.parts, np.eye(3)), contents.notes


def write_ply(path, encoding, comments=(), **elements):
    """Each element is its properties and its rows."""
    header, body = ["ply", f"format {encoding} 1.0", *comments], b""
    for name, (properties, rows) in elements.items():
        header += [f"element {name} {len(rows)}", *(f"property {text}" for text in properties)]
        for row in rows:
            codes, values = "", []
            for text, value in zip(properties, row, strict=True):
                kinds = [CODES[word] for word in text.split() if word in CODES]
                codes += kinds[0] + kinds[1] * len(value) if len(kinds) == 2 else kinds[0]
                values += [len(value), *value] if len(kinds) == 2 else [value]
            order = ENCODINGS[encoding]
            body += struct.pack(order + codes, *values) if order else " ".join(map(str, values)).encode() + b"\r\n"
    path.write_bytes("\n".join([*header, "end_header\n"]).encode() + body)
    return path


def stars(rng):
    """Polygons of 3 to 8 corners, most of them concave, with the k-th at the height k. Also their areas."""
    polygons, areas = [], []
    for height, count in enumerate(rng.integers(3, 9, 5).tolist()):
        star = rng.uniform(0.2, 2, count) * np.exp(2j * np.pi * (np.arange(count) + rng.uniform(0, 0.4, count)) / count)
        polygons.append([(point.real, point.imag, height) for point in star.tolist()])
        areas.append((star.conj() * np.roll(star, -1)).imag.sum() / 2)
    return polygons, areas


def areas_by_height(scene):
    vectors = area_vectors(scene.triangles)
    assert vectors[:, 2].min() > -1e-6
    return np.bincount(scene.triangles[:, 0, 2].astype(int), vectors[:, 2])


@given(st.integers(0, 2**32), st.sampled_from(list(ENCODINGS)), st.sampled_from(["uchar int", "uint16 short"]))
def test_a_ply_of_mixed_polygons_and_other_properties(tmp_path_factory, seed, encoding, types):
    rng = np.random.default_rng(seed)
    polygons, areas = stars(rng)
    numbers = iter(range(99))
    faces = [([0.5] * k, [next(numbers) for _ in polygon], 50 * k, 2, 3) for k, polygon in enumerate(polygons)]
    file = write_ply(
        tmp_path_factory.mktemp("ply") / "a.ply",
        encoding,
        camera=(["float focal"], [(35,)]),
        vertex=(["uchar flags", "double x", "float y", "float z"], [(1, *p) for polygon in polygons for p in polygon]),
        face=(
            ["list uchar float other", f"list {types} vertex_index", "uchar red", "uchar green", "uchar blue"],
            faces,
        ),
    )
    scene, notes = read(file)
    assert areas_by_height(scene) == pytest.approx(areas, abs=1e-5) and not notes
    assert (scene.colours[..., 0] == 50 * scene.triangles[..., 2]).all()

    data = file.read_bytes()
    file.write_bytes(data[: rng.integers(len(data) - 4)])
    with pytest.raises(NavolError, match=r"a\.ply"):
        read(file)
    damaged = np.frombuffer(data, np.uint8).copy()
    damaged[rng.integers(len(data), size=3)] = rng.integers(256, size=3)
    file.write_bytes(damaged.tobytes())
    with suppress(NavolError):
        assert read_mesh_file(file, []).parts


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_ply_strips_with_float_colours_and_edges(tmp_path, encoding):
    vertices = [*XYZ, "float red", "float green", "float blue"], [(*point, 1, 0.2, 0) for point in SQUARE]
    strips = ["list int int vertex_indices"], [([0, 1, 3, 2, -1, 0, 1, 2],), ([0, 2, 3, -1],)]
    edges = ["int vertex1", "int vertex2"], [(0, 1)]
    scene, notes = read(write_ply(tmp_path / "a.ply", encoding, vertex=vertices, tristrips=strips, edge=edges))
    assert area_vectors(scene.triangles).tolist() == [[0, 0, 0.5]] * 4 and (scene.colours == (255, 51, 0)).all()
    assert notes == ("has lines or points, which are left out",)


def test_each_face_of_a_ply_takes_the_texture_that_it_names(tmp_path):
    Image.new("RGB", (2, 2), (9, 80, 200)).save(tmp_path / "second wall.png")
    properties = ["list uchar int vertex_indices", "list uchar float texcoord", "int texnumber"]
    faces = properties, [([0, 1, 2], [0] * 6, 0), ([0, 1, 2, 3], [0, 0, 1, 0, 1, 1, 0, 1], 1)]
    comments = "comment TextureFile lost.png", "comment TextureFile second wall.png"
    scene, notes = read(write_ply(tmp_path / "a.ply", "ascii", comments, vertex=(XYZ, SQUARE), face=faces))
    assert scene.texture_of.tolist() == [-1, 0, 0] and notes == ("has a texture that cannot be read: lost.png",)
    assert (scene.uv[1:] == scene.triangles[1:, :, :2]).all() and (scene.colours[1:] == 255).all()


@given(st.integers(0, 2**32), st.sampled_from(["\n", "\r\n", "\r"]), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
def test_an_obj_in_any_layout(tmp_path_factory, seed, newline, encoding):
    rng = np.random.default_rng(seed)
    (polygons, areas), lines, total = stars(rng), [], 0
    for polygon in polygons:
        lines += [f"v {x} {y} {z}" for x, y, z in polygon] + ["vt 0 0", "vn 0 0 1", "# f 1 2 3", "", "g löft", "s off"]
        total += len(polygon)
        numbers = np.arange(-len(polygon), 0) + rng.choice([0, total + 1])
        form = rng.choice(["{}", "{}/1", "{}//-1", "{}/-1/1"])
        lines += [f"usemtl m{rng.integers(3)}", "f " + rng.choice([" ", " \\\n"]).join(map(form.format, numbers))]
    lines = [rng.choice(["", " "]) + line.replace(" ", rng.choice([" ", "\t", "  "])) for line in lines]
    text = "\n".join(line + rng.choice(["", " ", " # remark"]) for line in lines)
    (file := tmp_path_factory.mktemp("obj") / "a.obj").write_text(text, encoding, newline=newline)
    assert areas_by_height(read(file)[0]) == pytest.approx(areas, abs=1e-5)


def test_obj_materials_come_from_every_library_with_their_texture_options(tmp_path):
    Image.new("RGB", (2, 2), (9, 80, 200)).save(tmp_path / "my wall.png")
    (tmp_path / "a.mtl").write_text("newmtl Material #1\n\tKd 1 0.2 0\n")
    (tmp_path / "b.mtl").write_text("newmtl tiles\nmap_Kd -bm 1 -s 2 3 1 -o 0.5 0 0 my wall.png\n")
    faces = "usemtl tiles\nf 1/1 2/2 3/3\nusemtl Material #1\nf 1 3 4\nl 1 2\n"
    (tmp_path / "a.obj").write_text("mtllib a.mtl b.mtl\nmtllib lost.mtl\n" + OBJ_SQUARE + faces)
    scene, notes = read(tmp_path / "a.obj")
    assert scene.colours[:, 0].tolist() == [[255, 51, 0], [255] * 3] and scene.texture_of.tolist() == [-1, 0]
    assert scene.uv[1].tolist() == [[0.5, 0], [2.5, 0], [2.5, 3]]
    assert notes == ("has lines or points, which are left out", "lacks its material library lost.mtl")


@pytest.mark.parametrize("sizes", [[3, 3], [4, 4], [5, 5], [4, 3, 6, 4, 3]])
@pytest.mark.parametrize("suffix", [".obj", ".ply"])
def test_triangles_keep_the_order_that_run_folders_have_hashed(tmp_path, suffix, sizes):
    points = [(np.cos(k).item(), np.sin(k).item(), 0) for k in range(6)]
    faces, file = [[(k + first) % 6 for k in range(size)] for first, size in enumerate(sizes)], tmp_path / f"a{suffix}"
    if suffix == ".ply":
        write_ply(file, "ascii", vertex=(XYZ, points), face=(["list uchar int vertex_indices"], [[f] for f in faces]))
    else:
        lines = [f"v {x} {y} {z}" for x, y, z in points] + ["f " + " ".join(str(k + 1) for k in face) for face in faces]
        file.write_text("\n".join(lines))
    assert np.allclose(read(file)[0].triangles, trimesh.load_mesh(file, process=False).triangles)


SOLID = (
    "solid a\nfacet normal 0 0 1\nouter loop\nvertex 0 0 0\nvertex 1 0 0\nvertex 0 1 0\nendloop\nendfacet\nendsolid a\n"
)
BINARY = b"solid".ljust(80) + struct.pack("<I", 2) + struct.pack("<12fH", 0, 0, 1, *np.ravel(SQUARE[:3]), 0) * 2
TRIANGLES = b"""ply\nformat ascii 1.0\nelement vertex 4\nproperty float x\nproperty float y\nproperty float z
element face 2\nproperty list uchar int vertex_indices\nend_header\n0 0 0\n1 0 0\n1 1 0\n0 1 0\n"""


@pytest.mark.parametrize("content", [(SOLID + SOLID.upper()).encode(), BINARY, BINARY + b"\r\n"], ids=len)
def test_an_stl_of_several_solids_or_with_a_misleading_header(tmp_path, content):
    (tmp_path / "a.stl").write_bytes(content)
    assert area_vectors(read(tmp_path / "a.stl")[0].triangles).tolist() == [[0, 0, 0.5]] * 2


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.stl", (SOLID * 2)[:-11].encode(), "endsolid"),
        ("a.ply", TRIANGLES + b"3 0 1\n3 0 1 2\n", "fewer numbers than its header says"),
        ("a.ply", TRIANGLES.replace(b"float", b"object"), "unknown type 'object'"),
        ("a.stl", BINARY[:-9], "neither the length"),
        ("a.obj", f"{OBJ_SQUARE}f 1 2 3\ncstype bezier\nsurf 0 1 0 1 1 2 3 4".encode(), "free-form surfaces"),
        ("a.obj", f"{OBJ_SQUARE}f 1 2 x".encode(), "text where numbers should be"),
        ("a.obj", f"{OBJ_SQUARE}f 1 2 -5".encode(), "missing vertices"),
        ("a.obj", f"v 1 2\n{OBJ_SQUARE}f 1 2 3".encode(), "fewer than three coordinates"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_can_be_read_only_in_part_is_refused(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(NavolError, match=f"{name}.*{message}"):
        read(tmp_path / name)


@pytest.mark.parametrize(
    ("lines", "glass"), [("d 0.3", True), ("Tr 0.7", True), ("d 1\nTr 0.7", False), ("Tr 1", False), ("d", False)]
)
def test_a_transparent_obj_material_is_glass_and_is_noted(tmp_path, lines, glass):
    (tmp_path / "a.mtl").write_text(f"newmtl pane\n{lines}\n")
    (tmp_path / "a.obj").write_text("mtllib a.mtl\n" + OBJ_SQUARE + "usemtl pane\nf 1 3 4\n")
    scene, notes = read(tmp_path / "a.obj")
    assert (scene.texture_of == GLASS).tolist() == [glass] and any("glass" in note for note in notes) == glass
