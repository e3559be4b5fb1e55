"""Many kinds of model, each shrunk and with random weights: what matters is the graph that an exporter writes."""

import numpy as np
from model_case import RANDOM, Case, from_torchvision, images, wrapped

TINY = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4, "intermediate_size": 48}
IMAGE_AXES = {"image": {0: "batch", 2: "height", 3: "width"}}
BATCH_AXIS = {"image": {0: "batch"}}
TEXT_AXES = {name: {0: "batch", 1: "length"} for name in ("tokens", "mask")}


def normal(*shape):
    return RANDOM.standard_normal(shape, np.float32)


def text(batch, length):
    mask = np.ones((batch, length), np.int64)
    mask[-1, length * 2 // 3 :] = 0
    return {"tokens": RANDOM.integers(3, 99, size=mask.shape), "mask": mask}


def from_transformers(kind, forward, **settings):
    import transformers

    model = getattr(transformers, kind)
    return wrapped(model(model.config_class(**settings)), forward)


def from_timm(name, **options):
    import timm

    return wrapped(timm.create_model(name, num_classes=10, **options), lambda model, x: model(x))


def text_encoder(kind, **settings):
    def make():
        return from_transformers(kind, lambda model, *inputs: model(*inputs)[0], vocab_size=100, **TINY, **settings)

    return Case([text(2, 12), text(3, 29)], make, TEXT_AXES)


def llama():
    from transformers import DynamicCache

    def step(model, tokens, mask, past):
        cache = DynamicCache()
        for layer in range(2):
            cache.update(past[layer, 0], past[layer, 1], layer)
        result = model(input_ids=tokens, attention_mask=mask, past_key_values=cache, use_cache=True)
        return result.logits, result.past_key_values.layers[-1].keys

    return from_transformers("LlamaForCausalLM", step, vocab_size=100, num_key_value_heads=2, **TINY)


def llama_step(batch, new, past):
    mask = np.ones((batch, past + new), np.int64)
    return {"tokens": text(batch, new)["tokens"], "mask": mask, "past": normal(2, 2, batch, 2, past, 8)}


def t5():
    def translate(model, tokens, mask, answer):
        return model(tokens, mask, answer, use_cache=False)[0]

    sizes = {"vocab_size": 100, "d_model": 32, "d_kv": 8, "d_ff": 48, "num_layers": 1, "num_heads": 4}
    return from_transformers("T5ForConditionalGeneration", translate, **sizes)


def wav2vec2():
    front = {"conv_dim": (16, 16, 16), "conv_stride": (5, 2, 2), "conv_kernel": (10, 3, 3)}
    positions = {"num_conv_pos_embeddings": 16, "num_conv_pos_embedding_groups": 4}
    return from_transformers("Wav2Vec2ForCTC", lambda model, x: model(x)[0], **front, **positions, **TINY)


def vocoder():
    sizes = {"model_in_dim": 8, "upsample_initial_channel": 32, "upsample_rates": (4, 4), "initializer_range": 0.1}
    kernels = {"upsample_kernel_sizes": (8, 8), "resblock_kernel_sizes": (3,), "resblock_dilation_sizes": ((1, 3),)}
    return from_transformers("SpeechT5HifiGan", lambda model, x: model(x), **sizes, **kernels)


def segformer():
    sizes = {"depths": [1] * 4, "hidden_sizes": [8, 16, 40, 32], "decoder_hidden_size": 16}
    return from_transformers("SegformerForSemanticSegmentation", lambda model, x: model(x)[0], **sizes)


def recurrent(kind, **options):
    import torch

    return wrapped(getattr(torch.nn, kind)(16, 24, batch_first=True, **options), lambda model, x: model(x)[0])


def small_backbone():
    from torch import nn

    backbone = nn.Sequential(nn.Conv2d(3, 16, 5, 4), nn.ReLU(), nn.Conv2d(16, 16, 3, 2))
    backbone.out_channels = 16
    return backbone


def detector(kind, anchor_sizes=((16, 32),), aspect_ratios=((0.5, 1.0),), **options):
    from torch import nn
    from torchvision.models import detection

    anchors = detection.anchor_utils.AnchorGenerator(anchor_sizes, aspect_ratios)
    options["rpn_anchor_generator" if kind.endswith("RCNN") else "anchor_generator"] = anchors
    model = getattr(detection, kind)(small_backbone(), num_classes=3, min_size=64, max_size=96, **options)
    # With its own small weights, all scores are within rounding error of each other.
    for layer in model.modules():
        if isinstance(layer, nn.Conv2d):
            nn.init.kaiming_normal_(layer.weight, nonlinearity="linear")
    return wrapped(model, lambda model, x: tuple(model([x[0]])[0].values()))


def detection_case(kind, needs_fallback=False, **options):
    # torch.export cannot trace torchvision's post-processing.
    samples = [images(1, 64, 80), images(1, 72, 64)]
    axes = {"image": {2: "height", 3: "width"}}
    return Case(
        samples, lambda: detector(kind, **options), axes, exporters=("torchscript",), needs_fallback=needs_fallback
    )


def one_stage_detector():
    """As YOLO's exports end: a threshold, then suppression."""
    import torchvision

    def detect(model, x):
        rows = model(x)[0].flatten(1).T
        rows = rows[rows[:, 4].sigmoid() > 0.45]
        boxes = torchvision.ops.box_convert(rows[:, :4].sigmoid(), "cxcywh", "xyxy")
        scores, labels = rows[:, 5:].max(1)
        kept = torchvision.ops.nms(boxes + labels[:, None], scores, 0.9)[:10]
        return boxes[kept], scores[kept], labels[kept]

    return wrapped(small_backbone(), detect)


FEW_REGIONS = {"rpn_post_nms_top_n_test": 10, "box_detections_per_img": 5}
SEQUENCES = [{"x": normal(2, 9, 16)}, {"x": normal(3, 20, 16)}]
TWO_SIZES = [images(2, 64, 96), images(1, 96, 64)]
TWO_BATCHES = [images(2, 64, 64), images(1, 64, 64)]
CASES = {
    "one_stage_detector": Case(TWO_SIZES, one_stage_detector, IMAGE_AXES),
    "faster_rcnn": detection_case("FasterRCNN", **FEW_REGIONS),
    # It pastes its masks in a loop over the detections.
    "mask_rcnn": detection_case("MaskRCNN", needs_fallback=True, **FEW_REGIONS),
    "retinanet": detection_case("RetinaNet", score_thresh=0.005, detections_per_img=5),
    "lraspp": Case(
        TWO_SIZES,
        lambda: from_torchvision(
            "lraspp_mobilenet_v3_large", lambda model, x: model(x)["out"], weights_backbone=None, num_classes=3
        ),
        IMAGE_AXES,
    ),
    "segformer": Case(TWO_SIZES, segformer, IMAGE_AXES),
    "convnext": Case(TWO_SIZES, lambda: from_timm("convnextv2_atto", depths=(1, 1, 1, 1)), IMAGE_AXES),
    "mobilevit": Case(TWO_BATCHES, lambda: from_timm("mobilevit_xxs"), BATCH_AXIS),
    "lstm": Case(
        SEQUENCES,
        lambda: recurrent("LSTM", bidirectional=True),
        {"x": {0: "batch", 1: "steps"}},
        exporters=("torchscript",),
    ),
    "gru": Case(
        SEQUENCES, lambda: recurrent("GRU", num_layers=2), {"x": {0: "batch", 1: "steps"}}, exporters=("torchscript",)
    ),
    "llama": Case(
        [llama_step(2, 3, 5), llama_step(1, 1, 17)],
        llama,
        {"tokens": {0: "batch", 1: "new"}, "mask": {0: "batch", 1: "total"}, "past": {2: "batch", 4: "past"}},
    ),
    "t5": Case(
        [text(batch, 4 * length) | {"answer": text(batch, length)["tokens"]} for batch, length in [(2, 3), (1, 7)]],
        t5,
        TEXT_AXES | {"answer": {0: "batch", 1: "answer_length"}},
        exporters=("torchscript",),  # torch.export fails on its attention.
    ),
    "roberta": text_encoder("RobertaModel"),
    "deberta": text_encoder("DebertaV2Model", relative_attention=True, position_buckets=8, pos_att_type=["p2c", "c2p"]),
    "wav2vec2": Case([{"x": normal(2, 800)}, {"x": normal(1, 1333)}], wav2vec2, {"x": {0: "batch", 1: "samples"}}),
    "vocoder": Case([{"x": normal(2, 20, 8)}, {"x": normal(1, 33, 8)}], vocoder, {"x": {0: "batch", 1: "frames"}}),
}
