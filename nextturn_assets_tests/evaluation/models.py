"""Small models with random weights, and the plainest way to get a loss from one."""

from itertools import groupby

from nextturn_assets_tests.support import SAMPLE_TOKENIZER

CHAT_TEMPLATE = (
    "{% for message in messages %}<{{ message.role }}>\n{{ message.content }}<|endoftext|>\n{% endfor %}"
    "{% if add_generation_prompt %}<assistant>\n{% endif %}"
)


def random_network(family, vocabulary, attn_implementation=None, **sizes):
    import torch
    from transformers import AutoConfig, AutoModelForCausalLM

    shape = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "num_key_value_heads": 2}
    shape |= {"intermediate_size": 32, "initializer_range": 0.5, "bos_token_id": 0, "eos_token_id": 0}
    torch.manual_seed(0)
    config = AutoConfig.for_model(family, vocab_size=vocabulary, **shape | sizes)
    return AutoModelForCausalLM.from_config(config, attn_implementation=attn_implementation).eval()


def saved_tokenizer(folder, *, adds_bos=False, template=None):
    from transformers import AutoTokenizer

    options = {"bos_token": "<|endoftext|>", "add_bos_token": True} if adds_bos else {}
    tokenizer = AutoTokenizer.from_pretrained(SAMPLE_TOKENIZER, **options)
    tokenizer.chat_template = template
    tokenizer.save_pretrained(folder)
    return tokenizer


def saved_model(folder, family="llama", *, adds_bos=False, template=None, **sizes):
    tokenizer = saved_tokenizer(folder, adds_bos=adds_bos, template=template)
    network = random_network(family, len(tokenizer), **sizes)
    network.save_pretrained(folder)
    return network, tokenizer


def plain_nats(network, tokens, scored):
    import torch

    with torch.no_grad():
        logits = network(torch.tensor([tokens])).logits[0, len(tokens) - scored - 1 : -1]
    labels = torch.tensor(tokens[len(tokens) - scored :], dtype=torch.long)
    return torch.nn.functional.cross_entropy(logits, labels, reduction="sum").item()


def labelled(tokenizer, record):
    """The stretches of text that carry loss."""
    assert all(label in (-100, id) for id, label in zip(record["input_ids"], record["labels"], strict=True))
    stretches = groupby(record["labels"], lambda label: label != -100)
    return [tokenizer.decode(list(labels)) for has_loss, labels in stretches if has_loss]


def tokens_read(network):
    counts = []
    network.get_input_embeddings().register_forward_hook(lambda _, ids, __: counts.append(ids[0].numel()))
    return counts
