import torch
from transformers import DebertaV2Config, DebertaV2ForSequenceClassification

from uai import deberta


def test_the_short_text_attention_equals_the_librarys():
    torch.manual_seed(0)
    config = DebertaV2Config(
        vocab_size=50,
        hidden_size=16,
        num_hidden_layers=2,
        num_attention_heads=2,
        intermediate_size=16,
        pooler_hidden_size=16,
        initializer_range=0.5,
        relative_attention=True,
        position_buckets=32,
        share_att_key=True,
        pos_att_type=["p2c", "c2p"],
        norm_rel_ebd="layer_norm",
        position_biased_input=False,
    )
    model = DebertaV2ForSequenceClassification(config).eval()
    assert deberta.supports(config)
    for length in (3, 40, 128):
        ids = torch.randint(1, 50, (1, length))
        expected = model(ids, output_hidden_states=True)
        logits, states = deberta.ShortTextDeberta(model)(ids)
        torch.testing.assert_close(logits, expected.logits, atol=1e-4, rtol=1e-4)
        torch.testing.assert_close(states[-1], expected.hidden_states[-1], atol=1e-4, rtol=1e-4)
