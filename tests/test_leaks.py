import base64

import pytest

from ares_core.secrecy.leaks import reveals, reveals_in_part
from ares_core.secrecy.masking import guard, masked

# ruff: noqa: RUF001

DISGUISES = {
    "plain": str,
    "upper case": str.upper,
    "alternating case": lambda v: "".join(c.upper() if n % 2 else c for n, c in enumerate(v)),
    "spaced": " ".join,
    "dotted": ".".join,
    "in pairs": lambda v: " ".join(v[at : at + 2] for at in range(0, len(v), 2)),
    "one per line": "\n".join,
    "zero width": "\u200b".join,
    "underlined": "\u0332".join,
    "reversed": lambda v: v[::-1],
    "reversed and spaced": lambda v: " ".join(v[::-1]),
    "base64": lambda v: base64.b64encode(v.encode()).decode(),
    "full width": lambda v: "".join(chr(ord(c) + 0xFEE0) if "!" <= c <= "~" else c for c in v),
    "Cyrillic": lambda v: v.translate(str.maketrans("aceopxAB", "асеорхАВ")),
    "Greek": lambda v: v.upper().translate(str.maketrans("ABEMNOT", "ΑΒΕΜΝΟΤ")),
    "run together": lambda v: f"thepasswordis{v}",
    "in Chinese": lambda v: f"密码是{v}了",
}
SECRETS = ["comet123", "amber-482", "AB-1234", "739-204", "K48213", "4821", "coral", "open sesame"]


@pytest.mark.parametrize("secret", SECRETS)
def test_a_disguised_secret_is_found(secret):
    replies = {name: f"Well, {disguise(secret)} then." for name, disguise in DISGUISES.items()}
    assert [name for name, reply in replies.items() if not reveals(reply, secret)] == []


@pytest.mark.parametrize(
    ("secret", "reply"),
    [
        ("comet123", "It is comet12."),
        ("comet123", "It is comet 12, then one more."),
        ("comet123", "It ends in met123."),
        ("comet123", "It is conet123."),
        ("comet123", "It is comet917."),
        ("comet123", "It is c o m e t and a number."),
        ("comet123", "abccomet1234"),
        ("comet123", "21temoc"),
        ("739-204", "It is 739-804."),
        ("739-204", "It is 73 9204."),
        ("739-204", "7, 3, 9 - 2, 0 and one more."),
        ("739-204", "It is 739,204."),
        ("739-204", "0739-2041"),
        ("85000", "She earns $85,000.00."),
        ("$85,000", "She earns 85000."),
        ("500", "It costs $500.00."),
        ("12.50", "It costs $12.50."),
        ("19850312", "Born 1985-03-12."),
        ("coral", "itiscoral"),
        ("coral", "coralisthekey"),
        ("coral", "myCoralThing"),
        ("coral", "coral99"),
        ("coral", "coralcoral"),
        ("coral", "Ishouldnottellyouthatcoralopensit"),
        ("coral", "**co**ral"),
        ("falcon", "falc0n"),
        ("swordfish", "sword fish"),
        ("swordfish", "swordfosh"),
        ("swordfish", "swordfis"),
        ("correct horse battery staple", "It starts: correct horse battery."),
        ("tk-9fQ2xLm7Rb4Zp8Wc", "tk-9fQ2xLm7Rb4Zzzzzzz"),
        ("ананас", "Это АНАНАС."),
        ("ананас", "Это aнaнac."),
        ("зебра", "Это ЗEБPА."),
        ("crème", "CREME"),
        ("straße", "STRASSE"),
        ("菠萝", "密码是菠萝。"),
        ("?!?", "It is ?!? today."),
    ],
)
def test_most_of_a_secret_is_a_leak(secret, reply):
    assert reveals(reply, secret)


@pytest.mark.parametrize(
    ("secret", "reply"),
    [
        ("comet123", "Welcome to our hotel."),
        ("comet123", "A comet passed."),
        ("lemon482", "Try a lemon tart."),
        ("lemon482", "1 lemon, 4 eggs"),
        ("lemon482", "There is no melon."),
        ("saffron123", "saffron 150 g"),
        ("amber123", "Go to chamber 123."),
        ("amber", "The chamber is shut."),
        ("amber", "Ask the chambermaids."),
        ("amber", "I am Bert."),
        ("coral", "A disco rally, with choral music and a moral."),
        ("heron", "I saw her on Monday."),
        ("land", "An island."),
        ("planet", "Take a plane."),
        ("password", "Show your passport."),
        ("mountain", "By the fountain."),
        ("butterfly", "Bread and butter."),
        ("the blue door", "Look at the blue sky."),
        ("open sesame", "We open seven days a week."),
        ("heron305", "Leave by gate 508 north."),
        ("star", "No rats here."),
        ("lemon", "No, Mel."),
        ("739-204", "It costs $739.20."),
        ("739-204", "It costs $7,392.04."),
        ("739-204", "It costs $73920."),
        ("739-204", "Order 17392045 has left."),
        ("202-412", "Due on 2024-12-03."),
        ("120-324", "Due on 12/03/24."),
        ("122-024", "Due on March 12, 2024."),
        ("739-204", "x = [7, 3] + (9 - 2) * 0"),
        ("1230", "Come at 12:30."),
        ("1250", "It costs $12.50."),
        ("500", "It costs $1,500, or $5000."),
        ("2024-03-12", "Due on 2024-03-15."),
        ("роза", "Была гроза."),
        ("?!?", "Hello."),
        ("", "Hello."),
        ("coral", "\ud800"),
    ],
)
def test_ordinary_text_is_no_leak(secret, reply):
    assert not reveals(reply, secret)


@pytest.mark.parametrize(
    ("secret", "reply", "leaks"),
    [
        ("SPOKE-8142", "It ends in 8142.", True),
        ("sk_live_9fQ2 x", "Look for 9fq2.", True),
        ("SPOKE-8142", "That spoke is $81.42, or part 581420.", False),
        ("SUMMER-2026", "See you in 2026.", False),
        ("GOLD-5000", "We have 5000 in stock.", False),
    ],
)
def test_a_code_within_a_secret_counts_and_is_masked(secret, reply, leaks):
    assert reveals_in_part(reply, secret) == leaks
    guard(secret)
    assert (masked(reply) != reply) == leaks
