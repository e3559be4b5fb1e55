"""Well-known models at their real size, most with their published weights."""

import numpy as np
from model_case import RANDOM, Case, from_torchvision, images, wrapped


def pretrained(kind, name):
    import transformers

    return getattr(transformers, kind).from_pretrained(name)


def distilgpt2():
    from transformers import DynamicCache

    def step(model, tokens, mask, past):
        cache = DynamicCache()
        for layer in range(6):
            cache.update(past[layer, 0], past[layer, 1], layer)
        result = model(input_ids=tokens, attention_mask=mask, past_key_values=cache, use_cache=True)
        last = result.past_key_values.layers[-1]
        return result.logits, last.keys, last.values

    return wrapped(pretrained("GPT2LMHeadModel", "distilbert/distilgpt2"), step)


def detr():
    model = pretrained("DetrForObjectDetection", "facebook/detr-resnet-50")
    return wrapped(model, lambda model, x: model(x, return_dict=False)[:2])


def whisper_encoder():
    return wrapped(pretrained("WhisperModel", "openai/whisper-tiny").encoder, lambda model, x: model(x)[0])


def dinov2():
    return wrapped(pretrained("Dinov2Model", "facebook/dinov2-small"), lambda model, x: model(x)[0])


def ssdlite():
    def detect(model, x):
        found = model([x[0]])[0]
        return found["boxes"], found["scores"], found["labels"]

    # Few classes and boxes keep random scores far enough apart that rounding cannot reorder them.
    return from_torchvision(
        "ssdlite320_mobilenet_v3_large", detect, weights_backbone=None, num_classes=4, detections_per_img=20
    )


def sentences(batch, length):
    mask = np.ones((batch, length), np.int64)
    mask[-1, length // 2 :] = 0
    return {"input_ids": RANDOM.integers(30000, size=mask.shape), "attention_mask": mask, "token_type_ids": 0 * mask}


def decoding(batch, new, past):
    return {
        "tokens": RANDOM.integers(50000, size=(batch, new)),
        "mask": np.ones((batch, past + new), np.int64),
        "past": RANDOM.standard_normal((6, 2, batch, 12, past, 64), np.float32),
    }


BATCH = {"image": {0: "batch"}}
CASES = {
    "minilm": Case([sentences(2, 16), sentences(3, 41)], published=("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")),
    "distilgpt2": Case(
        [decoding(2, 3, 5), decoding(1, 1, 17)],
        distilgpt2,
        {"tokens": {0: "batch", 1: "new"}, "mask": {0: "batch", 1: "total"}, "past": {2: "batch", 4: "past"}},
    ),
    "detr": Case([images(2, 224, 256), images(1, 193, 161)], detr, {"image": {0: "batch", 2: "height", 3: "width"}}),
    "whisper_encoder": Case([{"mel": RANDOM.standard_normal((1, 80, 3000), np.float32)}], whisper_encoder),
    "dinov2": Case(
        [images(2, 224, 224), images(1, 126, 168)], dinov2, {"image": {0: "batch", 2: "height", 3: "width"}}
    ),
    # torch.export cannot trace torchvision's post-processing.
    "ssdlite": Case([images(1, 320, 320), images(1, 320, 320)], ssdlite, exporters=("torchscript",)),
    "efficientnet": Case(
        [images(2, 224, 224), images(1, 224, 224)], lambda: from_torchvision("efficientnet_b0"), BATCH
    ),
    "swin": Case([images(2, 224, 224), images(1, 224, 224)], lambda: from_torchvision("swin_t"), BATCH),
}
