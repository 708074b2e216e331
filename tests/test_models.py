"""Every registered network gets the same checks. Those of one network's own mechanism come after them."""

import csv
from ast import literal_eval
from dataclasses import asdict, replace
from itertools import product
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.utils.flop_counter import FlopCounterMode

from hsilib.errors import InputError
from hsilib.models import Inputs, Training, View, create_model, get_method, list_methods
from hsilib.models.cegcn import GraphLayer, links, superpixels
from hsilib.models.contextnet import ResponseNorm
from hsilib.models.cvssn import Fusion
from hsilib.models.daedn import DualAttention
from hsilib.models.fgcn import fuzzy_graph
from hsilib.models.layers import EncoderLayer, PositionAttention
from hsilib.models.sstn import Association
from hsilib.training.fast.tuning import tune

PATCH, GRAPH = list_methods("patch"), list_methods("graph")
BANDS, CLASSES = 32, 3

# Sizes measured on the public implementation in `source`. `macs` are the multiply-adds for one patch.
with (Path(__file__).parent / "data" / "parameter_counts.csv").open() as file:
    COUNTS = list(csv.DictReader(file))


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def small(name, n=4, **settings):
    """A network with its quick settings on few bands, and `n` patches for it."""
    method = get_method(name, **get_method(name).quick | settings)
    bands, patch = min(method.inputs.components or BANDS, BANDS), method.inputs.patch
    return method.build(bands, patch, CLASSES), torch.randn(n, bands, patch, patch)


def size(name, bands, classes, **settings):
    """Parameters, and multiply-adds for one patch."""
    method = get_method(name, **settings)
    with torch.device("meta"):
        network = create_model(name, bands=bands, classes=classes, **settings).eval()
        x = torch.empty(1, bands, method.inputs.patch, method.inputs.patch)
    with FlopCounterMode(display=False) as counter:
        network(x)
    return parameters(network), counter.get_total_flops() // 2


def parameters(network):
    return sum(value.numel() for value in network.parameters())


def descend(network, loss, optimiser):
    network.train()
    optimiser.zero_grad()
    loss().backward()
    optimiser.step()


def follow_the_last_batch(network):
    """Batch norm's running statistics otherwise lag behind a short training."""
    for layer in network.modules():
        if hasattr(layer, "running_mean"):
            layer.momentum = 1.0


def learning(network, loss):
    """The names of the parameters that have a gradient, after checking that only inert ones lack it.

    It takes two steps, because a gate that starts at zero shields the layers before it during the first.
    """
    optimiser = torch.optim.Adam(network.parameters())
    for _ in range(2):
        descend(network, loss, optimiser)
    named = dict(network.named_parameters())
    assert {key for key, value in named.items() if value.grad is None} == {key for key in named if "inert" in key}
    assert all(value.grad.isfinite().all() for value in named.values() if value.grad is not None)
    return {key for key, value in named.items() if value.grad is not None and value.grad.any()}


def weights(network):
    """The parameters that must learn. A bias need not: before a batch norm or a softmax it cancels."""
    return {key for key, _ in network.named_parameters() if "inert" not in key and not key.endswith("bias")}


@pytest.mark.parametrize("name", list_methods())
def test_a_setting_has_one_meaning(name):
    shared = asdict(Inputs()).keys() | asdict(Training()).keys()
    assert not asdict(get_method(name).config).keys() & shared


# Patch networks


@pytest.mark.parametrize("name", PATCH)
def test_one_score_per_class_whatever_the_batch_or_the_strides(name):
    network, x = small(name)
    follow_the_last_batch(network)
    with torch.no_grad():
        assert network(x).shape == (4, CLASSES)
        together = network.eval()(x)
        apart = torch.cat([network(patch[None]) for patch in x])
        channels_last = network(x.contiguous(memory_format=torch.channels_last))
    tolerance = 1e-2 * together.std(dim=0).max().item()
    assert tolerance > 0
    torch.testing.assert_close(apart, together, rtol=0, atol=tolerance)
    torch.testing.assert_close(channels_last, together, rtol=0, atol=tolerance)


@pytest.mark.parametrize("name", PATCH)
def test_every_weight_learns(name):
    def silent():
        network, x = small(name, **({"gain": 0.1} if name == "sstn" else {}))
        return weights(network) - learning(network, lambda: F.cross_entropy(network(x), torch.arange(4) % CLASSES))

    never = silent()
    for _ in range(5):  # a ReLU with a single channel is dead from some starts
        never = never and never & silent()
    assert not never


@pytest.mark.parametrize("name", PATCH)
def test_trains_under_bfloat16(name):
    network, x = small(name, n=2)
    with torch.autocast("cpu", torch.bfloat16):
        scores = network(x.bfloat16().contiguous(memory_format=torch.channels_last))
        assert network(x).shape == scores.shape == (2, CLASSES)
    F.cross_entropy(scores.float(), torch.arange(2)).backward()
    assert scores.isfinite().all()
    assert all(value.grad.isfinite().all() for value in network.parameters() if value.grad is not None)


@pytest.mark.parametrize("tuned", [False, True])
@pytest.mark.parametrize("name", ["a2s2k", "cnn3d_daedn", "secnn3d"])
def test_bfloat16_gradients_are_right_in_small_volumes(name, tuned):
    network, x = small(name, n=8)
    network = (tune(network) if tuned else network).eval()
    kernels = [layer.weight for layer in network.modules() if isinstance(layer, nn.Conv3d)]
    exact = torch.autograd.grad(network(x).sum(), kernels)
    with torch.autocast("cpu", torch.bfloat16):
        total = network(x).sum()
    for found, expected in zip(torch.autograd.grad(total, kernels), exact, strict=True):
        assert (found - expected).norm() < 0.3 * expected.norm()


@pytest.mark.parametrize("name", PATCH)
def test_overfits_nine_patches(name):
    network, x = small(name, n=9)
    targets = torch.arange(9) % CLASSES
    follow_the_last_batch(network)
    optimiser = torch.optim.Adam(network.parameters(), lr=1e-3)
    for _ in range(30):
        for _ in range(4):
            descend(network, lambda: F.cross_entropy(network(x), targets), optimiser)
        if torch.equal(network.eval()(x).argmax(dim=1), targets):
            return
    pytest.fail("120 steps did not fit the set")


@pytest.mark.parametrize(("name", "patch"), [(name, patch) for name in PATCH for patch in (1, 4, 11)])
def test_a_side_works_or_is_refused_at_once(name, patch):
    try:
        network, x = small(name, n=2, patch=patch)
    except InputError as error:
        assert patch < 11 and "patch" in str(error) and "Use " in str(error)
    else:
        assert network(x).shape == (2, CLASSES)


@pytest.mark.parametrize(("name", "bands"), list(product(PATCH, (1, 7))))
def test_few_bands_work_or_are_refused_at_once(name, bands):
    settings = get_method(name).quick | {"patch": 9}
    try:
        network = create_model(name, bands=bands, classes=CLASSES, **settings)
    except InputError as error:
        assert f"is {bands}, which is too small. Use " in str(error)
    else:
        assert network(torch.randn(2, bands, 9, 9)).shape == (2, CLASSES)


@pytest.mark.parametrize(
    ("name", "settings", "remedy"),
    [
        ("spectralformer", {"group": 4}, "Use 5"),
        ("mrvit", {"width": 100}, "multiple of heads"),
        ("vgg16", {"narrow": 0}, "Use 1 to 64"),
        ("vgg16", {"layout": "imagenet"}, "Use 32 or more"),
        ("ssan", {"filters": 1}, "Use 2 or more"),
        ("cegcn", {"floor": 1.0}, "less than 1"),
    ],
)
def test_a_bad_setting_names_its_remedy(name, settings, remedy):
    with pytest.raises(InputError, match=remedy):
        create_model(name, bands=BANDS, classes=CLASSES, **settings)


# Sizes


@pytest.mark.parametrize("row", COUNTS, ids=lambda row: "-".join(row[key] for key in ("method", "bands", "classes")))
def test_size_is_that_of_the_reference(row):
    name, bands, classes = row["method"], int(row["bands"]), int(row["classes"])
    if name in GRAPH:
        assert parameters(get_method(name).build(bands, classes)) == int(row["parameters"])
    else:
        found = size(name, bands, classes, patch=int(row["patch"]), **literal_eval(row["settings"] or "{}"))
        assert found == (int(row["parameters"]), pytest.approx(int(row["macs"]), rel=0.002))


@pytest.mark.parametrize(
    ("name", "bands", "classes", "settings", "count", "million_macs"),
    [
        ("dacinet", 36, 16, {}, 596_718, "50.77"),
        ("dacinet", 36, 16, {"cifm": False, "attention": "none"}, 595_384, "45.41"),
        ("dacinet", 36, 16, {"hcl": False, "attention": "none"}, 167_022, "5.49"),
        ("dacinet", 13, 9, {}, 344_976, "16.12"),
        ("dacinet", 17, 16, {"patch": 27}, 1_655_510, "85.42"),
        ("daedn", 16, 10, {"patch": 40}, 109_846, "11.7"),
        ("daedn", 16, 10, {"patch": 40, "attention": "serial"}, 109_846, "11.7"),
        ("daedn", 16, 10, {"patch": 40, "attention": "none"}, None, "11.5"),
        ("daedn", 16, 10, {"patch": 40, "encoder": False}, None, "7.9"),
        ("daedn", 125, 10, {"patch": 40}, None, "258.6"),
        ("daedn", 16, 6, {}, None, "2.7"),
        ("cnn3d_daedn", 16, 10, {"patch": 40}, None, "22.1"),
        ("secnn3d", 16, 10, {"patch": 40}, None, "22.1"),
        ("cbam_densenet", 16, 10, {"patch": 40}, None, "15.7"),
        ("vgg16", 16, 10, {"patch": 40}, None, "540"),
        ("vgg16", 16, 10, {"patch": 40, "narrow": 8}, None, "10.1"),
        ("cnn2d", 200, 16, {}, None, "5.5"),
        ("cnn3d_mstcc", 200, 16, {}, None, "6.4"),
    ],
)
def test_size_of_our_own_layers(name, bands, classes, settings, count, million_macs):
    found, macs = size(name, bands, classes, **settings)
    assert f"{macs / 1e6:.{len(million_macs.partition('.')[2])}f}" == million_macs
    if count:
        assert found == count


@pytest.mark.parametrize("name", PATCH)
def test_the_quick_cost_can_be_counted_without_data_and_is_low(name):
    quick = get_method(name).quick
    _, macs = size(name, get_method(name, **quick).inputs.components or 200, 16, **quick)
    assert macs > 0
    if quick:
        assert macs < 21e6


# Mechanisms


def test_encoder_layer_equals_pytorchs():
    ours = EncoderLayer(16, heads=4, hidden=8, scale=0.5, qkv_bias=True).eval()
    theirs = nn.TransformerEncoderLayer(16, 4, 8, activation="gelu", batch_first=True, norm_first=True).eval()
    theirs.self_attn.in_proj_weight, theirs.self_attn.in_proj_bias = ours.qkv[1].weight, ours.qkv[1].bias
    theirs.self_attn.out_proj, theirs.linear1, theirs.linear2 = ours.merge[0], ours.mlp[1], ours.mlp[4]
    x = torch.randn(2, 5, 16)
    torch.testing.assert_close(ours(x), theirs(x))


def test_position_attention_averages_over_positions():
    layer, x = PositionAttention(6, keys=2, values=5), torch.randn(2, 6, 3, 4)
    q, k, v = layer.qkv(x).split([2, 2, 5], dim=1)
    shares = torch.einsum("ncij,ncp->nijp", q, k.flatten(2)).softmax(dim=3)
    torch.testing.assert_close(layer(x), torch.einsum("nijp,ncp->ncij", shares, v.flatten(2)))


@pytest.mark.parametrize("window", [1, 5, 8, 24])
def test_response_norm_equals_pytorchs(window):
    x = 100 * torch.randn(2, 12, 3, 3)
    torch.testing.assert_close(ResponseNorm(window)(x), F.local_response_norm(x, window), rtol=1e-4, atol=0)


@pytest.mark.parametrize("serial", [False, True])
def test_daedn_attention_in_parallel_or_in_series(serial):
    layer, x = DualAttention(8, serial), torch.randn(2, 8, 5, 5)
    mc, ms = layer.channel_weights(x), layer.spatial_weights(x)
    assert (mc.shape, ms.shape) == ((2, 8, 1, 1), (2, 1, 5, 5))
    torch.testing.assert_close(layer(x), x * mc * layer.spatial_weights(x * mc) if serial else x * (mc + ms))


@pytest.mark.parametrize("name", ["ssftt", "dprn"])
def test_a_single_pixel_is_tiled(name):
    (single, x), (tiled, _) = small(name, patch=1), small(name, patch=5)
    tiled.load_state_dict(single.state_dict())
    torch.testing.assert_close(single.eval()(x), tiled.eval()(x.expand(-1, -1, 5, 5)))


def test_sstn_attention_is_stuck_at_the_reference_gain():
    network, x = small("sstn")
    learned = learning(network, lambda: F.cross_entropy(network(x), torch.arange(4) % CLASSES))
    assert weights(network) - learned == {key for key in weights(network) if ".units." in key}


def test_sstn_association_follows_its_formula():
    layer, x, guide = Association(4), torch.randn(2, 4, 3, 3), torch.randn(2, 4, 3, 3)
    masks = layer.masks(guide).flatten(2).softmax(dim=2)
    pooled = torch.einsum("ndp,ncp->ncd", masks, x.flatten(2))
    expected = F.leaky_relu(torch.einsum("ncd,ndp->ncdp", pooled, masks)).sum(dim=2)
    torch.testing.assert_close(layer(x, guide).flatten(2), expected)


def test_cvssn_appends_the_reflected_centre_spectrum():
    x = torch.zeros(1, 4, 3, 3)
    x[0, :, 1, 1] = torch.tensor([1.0, 2, 3, 4])
    assert Fusion(4, 3)(x)[0, 4:].tolist() == [[[1, 2, 3], [4, 3, 2], [1, 2, 3]]]


def test_spectralformer_groups_wrap_round_the_spectrum():
    network, x = small("spectralformer", patch=3)
    x.requires_grad_()
    tokens = []
    network.sequence.register_forward_pre_hook(lambda _, arguments: tokens.extend(arguments))
    network(x)
    tokens[0][:, 0].sum().backward()
    assert x.grad.any(dim=(0, 2, 3)).nonzero().flatten().tolist() == [0, 1, x.shape[1] - 1]


def test_the_elm_takes_over_after_finish_and_is_saved():
    (network, x), (loaded, _) = small("fcn_elm", n=30, patch=5), small("fcn_elm", patch=5)
    targets = torch.arange(30) % CLASSES
    x[:, 0] = 0  # a constant feature
    assert not torch.equal(network.eval()(x).argmax(dim=1), targets)
    with torch.autocast("cpu", torch.bfloat16):
        network.finish(zip(x.bfloat16().split(8), targets.split(8), strict=True))
        assert torch.equal(network(x).argmax(dim=1), targets)
    loaded.load_state_dict(network.state_dict())
    torch.testing.assert_close(loaded.eval()(x), network(x))


# Graph networks


def fields(rows, columns, per_class=4, holes=0.1, seed=0):
    """A scene of three noisy vertical fields, and its true labels."""
    rng = np.random.default_rng(seed)
    truth = np.broadcast_to(1 + np.arange(columns) * CLASSES // columns, (rows, columns))
    valid = rng.random(truth.shape) >= holes
    image = (np.eye(CLASSES + 1, 6)[truth] + 0.2 * rng.standard_normal((rows, columns, 6))) * valid[..., None]
    known = np.zeros(truth.shape, int)
    for label in range(1, CLASSES + 1):
        known.flat[rng.permutation(np.flatnonzero(valid & (truth == label)))[:per_class]] = label
    return View(image.astype(np.float32), valid, known, valid), truth


def graph_loss(network, view):
    network.train().connect(view)
    image, known = torch.from_numpy(view.image), torch.from_numpy(view.known).flatten()
    return lambda: F.cross_entropy(network(image), known - 1, ignore_index=-1)


def fit_graph(name, view, steps):
    network = get_method(name).build(6, CLASSES)
    follow_the_last_batch(network)
    loss, optimiser = graph_loss(network, view), torch.optim.Adam(network.parameters(), get_method(name).training.lr)
    for _ in range(steps):
        descend(network, loss, optimiser)
    return network


@torch.no_grad()
def graph_scores(network, view):
    network.eval().connect(replace(view, known=np.zeros_like(view.known)))
    scores = network(torch.from_numpy(view.image))
    assert scores.shape == (view.valid.size, CLASSES)
    assert scores.isfinite().all()
    return scores


@pytest.mark.parametrize("name", GRAPH)
def test_every_graph_weight_learns(name):
    network = get_method(name).build(6, CLASSES)
    assert weights(network) <= learning(network, graph_loss(network, fields(30, 30)[0]))


@pytest.mark.parametrize("name", GRAPH)
def test_a_saved_graph_network_scores_another_scene_alike(name):
    network, loaded = fit_graph(name, fields(24, 30)[0], steps=3), get_method(name).build(6, CLASSES)
    other, _ = fields(27, 36, seed=1)
    loaded.load_state_dict(network.state_dict())
    torch.testing.assert_close(graph_scores(loaded, other), graph_scores(network, other))


@pytest.mark.parametrize("name", GRAPH)
def test_a_graph_network_fills_the_fields(name):
    view, truth = fields(24, 30, per_class=30)
    predicted = 1 + graph_scores(fit_graph(name, view, steps=25), view).argmax(dim=1).reshape(truth.shape).numpy()
    assert (predicted == truth)[view.valid].mean() > 0.95


@pytest.mark.parametrize("name", GRAPH)
def test_a_pixel_without_data_has_no_influence(name):
    view, _ = fields(20, 20, holes=0.3)
    network, image = get_method(name).build(6, CLASSES), torch.tensor(view.image, requires_grad=True)
    network.connect(view)
    network(image).square().sum().backward()
    assert np.array_equal(image.grad.any(dim=2).numpy(), view.valid)


@pytest.mark.parametrize("name", GRAPH)
@pytest.mark.parametrize(("rows", "columns", "per_class"), [(1, 3, 1), (2, 3, 2), (1, 300, 1), (15, 15, 1)])
def test_tiny_scenes_and_single_labels(name, rows, columns, per_class):
    view, _ = fields(rows, columns, per_class, holes=0)
    network = fit_graph(name, view, steps=2)
    graph_scores(network, view)
    for pixels in (0, 1):
        valid = np.arange(view.valid.size).reshape(rows, columns) < pixels
        graph_scores(network, replace(view, image=view.image * valid[..., None], valid=valid, wanted=valid))


@pytest.mark.parametrize("name", GRAPH)
def test_one_class_may_have_a_single_label(name):
    view, _ = fields(15, 15)
    view.known.flat[np.flatnonzero(view.known == 1)[1:]] = 0
    graph_scores(fit_graph(name, view, steps=2), view)


@pytest.mark.parametrize("name", GRAPH)
def test_the_graph_lands_on_the_parameters_device(name):
    network = get_method(name).build(6, CLASSES)
    for layer in network.modules():  # only the graph can be on a device that holds no data
        for key in layer._non_persistent_buffers_set:
            setattr(layer, key, getattr(layer, key).to("meta"))
    network.connect(fields(15, 15)[0])
    graph = [value for key, value in network.named_buffers() if key not in network.state_dict()]
    assert graph and all(value.is_meta and value.numel() for value in graph)


@pytest.mark.parametrize("name", GRAPH)
def test_a_graph_serves_only_its_own_scene(name):
    network = fit_graph(name, fields(6, 9)[0], steps=0)
    with pytest.raises(RuntimeError, match="connect"):
        network(torch.zeros(9, 6, 6))


def test_fgcn_graph_and_its_gradient_equal_the_dense_ones():
    view, _ = fields(6, 9)
    spectra, places = view.image[view.valid].astype(float), np.argwhere(view.valid)
    spectra = (spectra - spectra.min(axis=0)) / np.ptp(spectra, axis=0)
    r = np.minimum(spectra[:, None], spectra).sum(axis=2) / np.maximum(spectra[:, None], spectra).sum(axis=2)
    apart = np.abs(places[:, None] - places).max(axis=2)
    r[(apart == 0) | (apart > 3)] = 0
    r[r < np.sort(r, axis=1)[:, [-10]]] = 0
    r = np.maximum(r, r.T) + np.eye(len(r))
    dense = torch.from_numpy(r / np.sqrt(np.outer(r.sum(axis=1), r.sum(axis=1)))).float()
    np.testing.assert_allclose(fuzzy_graph(view.image, view.valid).toarray(), dense, atol=1e-6)

    network, x, slope = fit_graph("fgcn", view, 0), torch.randn(len(r), 2, requires_grad=True), torch.randn(len(r), 2)
    result = network.propagate(x)
    result.backward(slope)
    torch.testing.assert_close((result, x.grad), (dense @ x, dense.T @ slope))


@pytest.mark.parametrize("floor", [0.0, 0.6])
def test_cegcn_layer_equals_the_dense_softmax(floor):
    edges = torch.tensor([[0, 1, 1, 2, 0, 3, 1, 3], [1, 0, 2, 1, 3, 0, 3, 1]])  # node 4 has no link
    layer, x = GraphLayer(6, 4, floor).eval(), 0.3 * torch.randn(5, 6)
    nn.init.zeros_(layer.keys.bias)  # so that the scores fall on both sides of the floor
    keys, values = layer.keys(layer.norm(x)), layer.values(layer.norm(x))
    scores = torch.full((5, 5), -9e15).index_put(tuple(edges), (keys @ keys.T).sigmoid()[tuple(edges)])
    shares = (scores.clamp(min=floor) if floor else scores).softmax(dim=1)
    torch.testing.assert_close(layer(x, edges), F.leaky_relu(shares @ values))


def test_cegcn_links_the_lowest_and_highest_of_each_window():
    nodes = np.array([[0, 1, -1], [2, 2, 3], [-1, -1, -1]])
    assert set(map(tuple, links(nodes).T)) == {(0, 2), (2, 0), (1, 3), (3, 1), (2, 3), (3, 2)}


def test_cegcn_superpixels_follow_the_fields():
    view, truth = fields(40, 50)
    nodes = superpixels(view.image[..., 1:4], view.valid, size=100)
    assert np.array_equal(nodes >= 0, view.valid)
    assert 10 <= nodes.max() + 1 <= 30
    agreeing = sum(np.bincount(truth[nodes == node]).max() for node in range(nodes.max() + 1))
    assert agreeing / view.valid.sum() > 0.97
