"""What a gmstring tells about itself as a `Predictor`."""

import json

from tests.engine.cases import memory_of, predictor_of, wavy


def test_its_inputs_its_order_and_its_saved_form():
    memory = memory_of(*wavy(10, 3))
    predictor = predictor_of("Q93:FW:8-0", memory)
    assert (predictor.used, predictor.ordered) == ((True, False, True), True)
    assert json.dumps(predictor.to_json()) == (
        '{"gmstring": {"model": "Q", "width": null, "neighbors": 3, "tree": "F", "time": true, '
        '"scales": [0.5, null, 0.0]}}'
    )


def test_the_cost_grows_with_the_kernel_and_the_terms_and_falls_in_mode_f():
    memory = memory_of(*wavy(200_000, 2))
    texts = ["L90:99", "A05:99", "L70:FN:99", "L70:99", "Q70:99"]
    seconds = [predictor_of(text, memory).seconds_per_query(memory) for text in texts]
    assert seconds == sorted(set(seconds))
