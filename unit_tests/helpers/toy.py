"""A tiny random encoder and a pizza domain, so that training is tested offline and in seconds."""

import json
import random
import string

SCHEMA = {
    "slots": {
        "pizza-topping": {"refers_to": []},
        "pizza-size": {"values": ["small", "large"], "refers_to": []},
        "pizza-vegan": {"kind": "boolean"},
        "side-topping": {"refers_to": ["pizza-topping"]},
    },
    "acts": [["thank", "general"], ["request", "pizza", "price"]],
    "intents": ["order", "none"],
}
TOPPINGS = ["ham", "tuna", "olives", "onion", "basil", "corn", "bacon", "pepper"]


def generate_dialogue(dialogue_id, rng):
    topping, offer = rng.sample(TOPPINGS, 2)
    size = rng.choice(["small", "large"])
    state = {"pizza-topping": topping, "pizza-size": size}
    turns = [{"user": f"a {size} pizza with {topping}", "state": state}]
    offer_turn = {"system": "try our special ?", "system_acts": [["recommend", "pizza", "topping", offer]]}
    follow_up_turns = [
        ({**offer_turn, "user": "yes take that"}, {"pizza-topping": offer}),
        ({**offer_turn, "user": "no"}, {}),
        ({"user": "any size is fine"}, {"pizza-size": "dontcare"}),
        ({"user": "forget the size"}, {"pizza-size": ""}),
        ({"user": "make it vegan"}, {"pizza-vegan": "yes"}),
        ({"user": "what is the price ?", "user_acts": [["request", "pizza", "price", ""]]}, {}),
        ({"user": "thanks", "user_acts": [["thank", "general", "", ""]], "intent": "none"}, {}),
        ({"user": "a side with the same topping"}, None),
    ]
    for turn, change in rng.sample(follow_up_turns, 2):
        state = {**state, **({"side-topping": state["pizza-topping"]} if change is None else change)}
        turns.append({**turn, "state": state})
    return {"id": dialogue_id, "turns": [{"user_acts": [], "intent": "order", **turn} for turn in turns]}


def write_data(output_directory, train_count=160):
    rng = random.Random(0)
    output_directory.mkdir(parents=True, exist_ok=True)
    (output_directory / "schema.json").write_text(json.dumps(SCHEMA))
    for split, count in {"train": train_count, "validation": 20, "test": 20}.items():
        lines = [json.dumps(generate_dialogue(index, rng)) + "\n" for index in range(count)]
        (output_directory / f"{split}.jsonl").write_text("".join(lines))
    return output_directory


def write_encoder(output_directory, hidden_size=32):
    import torch
    from tokenizers import Tokenizer, models, normalizers, pre_tokenizers
    from transformers import BertConfig, BertModel, PreTrainedTokenizerFast

    rng = random.Random(0)
    turns = [turn for index in range(100) for turn in generate_dialogue(index, rng)["turns"]]
    words = sorted({word for turn in turns for word in f"{turn['user']} {turn.get('system', '')}".split()})
    letters = [f"{prefix}{letter}" for prefix in ("", "##") for letter in string.ascii_lowercase + string.digits]
    vocabulary = dict.fromkeys(["[PAD]", "[UNK]", "[CLS]", "[SEP]", *words, *letters])
    tokenizer = Tokenizer(models.WordPiece({token: index for index, token in enumerate(vocabulary)}, unk_token="[UNK]"))
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizers.BertNormalizer(), pre_tokenizers.BertPreTokenizer()
    special_tokens = {f"{name}_token": f"[{name.upper()}]" for name in ("pad", "unk", "cls", "sep")}
    PreTrainedTokenizerFast(tokenizer_object=tokenizer, **special_tokens).save_pretrained(output_directory)
    torch.manual_seed(0)
    dimensions = {
        "hidden_size": hidden_size,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
        "intermediate_size": 2 * hidden_size,
    }
    BertModel(BertConfig(vocab_size=len(vocabulary), **dimensions)).save_pretrained(output_directory)
    return output_directory
