import random
import re

import pyarrow as pa
import pytest

from nextturn_assets.steps.personal_data import RULES
from nextturn_assets.steps.scrub import KINDS, find_personal_data, scrub

# Keys are put together here, so that no scanner takes this file for a leak.
BODY = "Invented1For2Tests3Only4" * 2
DASHES = "-" * 5
CARD = "4111" + "1111" * 3
PRIVATE_KEY = f"{DASHES}BEGIN RSA PRIVATE KEY{DASHES}\n{BODY}\n{BODY}\nab==\n{DASHES}END RSA PRIVATE KEY{DASHES}"

REPLACED = [
    ("email", "Write to {}.", "ada.l+news@mail.example.org"),
    ("email", "| {} |", r"ada\_l@example.com"),
    ("email", r'"Thanks\n{}"', "ada@example.com"),
    ("email", "请写信给{}谢谢", "ada@example.com"),
    ("email", "to = '{}'", "zoë.o'neil@example.com"),
    ("email", "MAIL {}", "ADA@EXAMPLE.COM"),
    ("phone", "Ring {}, please", "+44 (0)20 7946 0958"),
    ("phone", "to: 'whatsapp:{}'", "+12025550143"),
    ("phone", "Ada | {} | Leeds", "(202) 555-0143"),
    ("phone", "It is {}.", "1-202-555-0143"),
    ("phone", "It is {}.", "202.555.0143"),
    ("phone", "call me at {}", "202 555 0143"),
    ("phone", '"phone_number": "{}"', "2025550143"),
    ("phone", "Try {} tonight", "020 7946 0958"),
    ("phone", "Tokyo | {} | Ada", "090-0000-0143"),
    ("phone", "Tel: + {}", "44 20 7946 0958"),
    ("ip", "Last login from {}", "93.184.216.34"),
    ("ip", "http://{}:8080/", "3.9.4.1"),
    ("ip", "It moved to {}.", "2a00:1234:4009::200e"),
    ("card", "Pay with {}.", CARD),
    ("card", "Pay with {} 12/29", " ".join(re.findall("....", CARD))),
    ("card", "Amex {}", "-".join(["3782", "822463", "10005"])),
    *[
        ("secret", "Use {} for now", prefix + BODY)
        for prefix in ("sk-", "sk-ant-api03-", "ghp_", r"ghp\_", "hf_", "xoxb-", "AIza", "sk_live_", "github_pat_")
    ],
    ("secret", "id {}", "AKIA" + "INVENTED4TESTS22"),
    ("secret", "{}", ".".join(["eyJ" + BODY, "eyJ" + BODY, BODY])),
    ("secret", "Here:\n{}\nWhy does it fail?", PRIVATE_KEY),
    ("secret", '"key": "{}",', PRIVATE_KEY.replace("\n", r"\n")),
    ("secret", "Here:\n{}\nand it goes on", PRIVATE_KEY.partition("\nab==")[0]),
    ("secret", "postgres://ada:{}@db.example.com/app", "invented"),
    ("secret", "redis://:{}@localhost", "in/ven@ted"),
    ("secret", 'shop_api_key = "{}"', BODY),
    ("secret", "Authorization: Bearer {}", BODY),
]
KEPT = [
    "git clone git@github.com:ada/tool.git && ssh -i key.pem ubuntu@host.example.com",
    "scp notes.txt ada@host.example.com:/srv && npm i left-pad@1.3.0 @scope/name@latest",
    "@app.route('/')\ndef f(a, b): return a@b.T + a@b.dot(c)  # icon@2x.png",
    "postgresql://user:password@host/db mysql://{name}:{word}@{host} amqp://$USER:$PASS@$HOST",
    "http://localhost:3000/@ada and https://medium.example/@ada.l/post",
    "version 93.184.216.34, Chrome/110.12.54.77, numpy==41.2.3.4, section 3.1.2.1, 1.3.6.1.4.1.9",
    "127.0.0.1 192.168.1.20 10.0.0.4 255.255.255.0 0.0.0.0 203.0.113.9 999.1.1.1 ::1 2001:db8:0:1::2",
    "01-02-2023, ISBN 0-306-40615-2, 2023-03-16 12:30:45+0200, 16.03.2023, 2019-2023; my phone: 2023-03-16",
    "mobile users: 1200000, $1,234,567.89, 1 000 000 000, +12.3456789, -2147483648 to +2147483647",
    "16 (+3) 14 (+2) 16 (+3)",
    f'"order_id": {CARD}, 0.{CARD}, /items/{CARD}, [{CARD}, {CARD}], card 4111111111111112',
    "doi:10.1007/s00296-017-3755-y, ISBN 978-0-306-40615-7, order 112-555-0143, [913 905 831 1383]",
    "123e4567-e89b-12d3-a456-426614174000 and commit 0e16ac0bf744a01f5f92afe5f9fb19aa9d13df89",
    'api_key = "YOUR_API_KEY_HERE"; token = request.headers.authorization; password = hashed_password_v2',
    "sk-" + "x" * 40 + " task-scheduler-for-the-night-shift sk-learn-is-a-library-for-models",
    f"It starts with {DASHES}BEGIN PRIVATE KEY{DASHES} and goes on.",
]


@pytest.mark.parametrize(("kind", "around", "value"), REPLACED, ids=range(len(REPLACED)))
def test_personal_data_is_replaced_and_its_surroundings_stay(kind, around, value):
    texts = pa.array(["plain", None, around.format(value)])
    result = scrub(texts)
    assert result.texts.to_pylist() == ["plain", None, around.format(f"[{kind}]")]
    assert result.places.to_pylist() == [{"row": 2, "kind": kind}]
    assert find_personal_data(texts, [kind]) == {kind: [2]}


@pytest.mark.parametrize("text", KEPT, ids=range(len(KEPT)))
def test_code_dates_versions_ids_and_amounts_stay(text):
    assert scrub(pa.array([text])).texts[0].as_py() == text


def test_counts_and_finding_cover_chunked_sliced_and_empty_columns():
    texts = pa.chunked_array([["x", "a@example.com b@example.com"], ["(202) 555-0143", "sk-" + BODY]]).slice(1)
    assert scrub(texts).counts == {"email": 2, "phone": 1, "secret": 1}
    assert find_personal_data(texts) == {"email": [0], "secret": [2]}
    assert scrub(pa.array([], pa.large_string())).counts == {}


def test_a_chain_in_which_each_number_hides_the_next_is_removed_whole():
    assert scrub(pa.array(["+12025550143" * 5000])).texts.to_pylist() == ["[phone]"]


def test_nothing_is_found_in_scrubbed_text_and_clues_miss_no_match():
    generator = random.Random(0)
    parts = [value for _, _, value in REPLACED] + ["phone", "id ", " ", " ", "\n", ".", "-", "@", "1", "://a:", "["]
    texts = ["".join(generator.choices(parts, k=generator.randint(1, 6))) for _ in range(1500)]
    scrubbed = scrub(pa.array(texts)).texts
    assert find_personal_data(scrubbed, KINDS) == {}
    for text in scrubbed.to_pylist():
        assert not any(rule.accepts(match) for rule in RULES for match in re.finditer(rule.pattern, text, re.ASCII))
