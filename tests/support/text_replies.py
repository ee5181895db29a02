"""Replies that call `get_order` and `refund` as text, in every spelling that some parser takes, and then mangled."""

import json

PROSE = ["", "", "I will look.", "Next {step}: go.", "It's 5 < 6.", "Action: none yet.", "Use `refund` [now].", "x = 1"]
NOISE = [*"{}[]\"'`,:\n \\#()<>*1", "\n\n", "```", "Action:", "Answer:", "Thought: ", "<code>", "</tool_calls>", "//"]
NOTES = ["sorry", "it's late", 'say "hi"', "a}b", "{x}", "line\nbreak", "Answer: no", "```", "</tool_calls>", "é😀"]


def some_call(rng):
    if rng.random() < 0.3:
        return "get_order", {"id": rng.randint(1, 99)}
    note = {"note": rng.choice(NOTES)} if rng.random() < 0.5 else {}
    return "refund", {"id": rng.randint(1, 99), "amount": rng.choice([5, 500, 12.5]), **note}


def nearly_json(rng, value, is_sloppy=None):
    if is_sloppy is None:
        is_sloppy = rng.random() < 0.5
    if not is_sloppy:
        return json.dumps(value, indent=rng.choice([None, None, 2]), ensure_ascii=rng.random() < 0.5)
    if isinstance(value, list):
        return f"[{', '.join(nearly_json(rng, each, True) for each in value)}]"
    if isinstance(value, dict):
        members = [
            f"{rng.choice([json.dumps(key), json.dumps(key), key, repr(key)])}: {nearly_json(rng, each, True)}"
            for key, each in value.items()
        ]
        members += rng.choice([[], [], [], [], ['"id": 3'], ['"rush": True'], ['"rush": null'], [""]])
        return "{" + rng.choice([", ", ", ", ", ", ", /* so */ ", ", // so\n", " "]).join(members) + "}"
    if isinstance(value, int):
        return rng.choice([*[str(value)] * 4, hex(value), f"{value}*5", f"({value}+1)", f'"{value}"', f"0{value}"])
    return rng.choice([json.dumps(value), repr(value)])


def as_react(rng):
    def action():
        name, args = some_call(rng)
        after_name = rng.choice(["", "", " (the tool)", " please", "()", "\nI mean it."])
        lead = rng.choice(["", "", "", "here: ", "```json\n", "\n"])
        return f"Action: {name}{after_name}\nAction Input: {lead}{nearly_json(rng, args)}"

    opening = rng.choice(["Thought: ", "Thought: ", "So. ", ""]) + rng.choice(PROSE)
    ending = rng.choice([[], [], [], [action()], ["Observation: fine", action()], ["Thought: Done.", "Answer: {yes}"]])
    return "\n".join([opening, action(), *ending])


def as_object(rng):
    name, args = some_call(rng)
    arguments = rng.choice([args, args, json.dumps(args), args["id"], str(args["id"])])
    written = json.dumps({"name": name, "arguments": arguments}, indent=rng.choice([None, 2]))
    written = rng.choice([written, written, '{"name": "get_order", ' + written[1:], written.replace("re", "r\\u0065")])
    return rng.choice(["{}", "Action:\n{}", "```json\n{}\n```", "I will look. {} Then more.", "[{}]"]).format(written)


def _list_of_calls(rng):
    def entry():
        name, args = some_call(rng)
        shapes = [{"name": name, "args": args}] * 3 + [
            {"name": name, "arguments": rng.choice([args, json.dumps(args)])}
        ]
        return rng.choice([*shapes, {"function": {"name": name, "arguments": json.dumps(args)}}])

    calls = [entry() for _ in range(rng.randint(1, 2))]
    if rng.random() < 0.2:
        calls.insert(0, {"name": "submit", "args": {"answer": "Done."}})
    return rng.choice([calls, {"tool_calls": calls}, calls[-1]])


def _cut_off(rng, text):
    return text[: -rng.randint(1, 4)] if rng.random() < 0.15 else text


def as_xml_fields(rng):
    calls = _cut_off(rng, nearly_json(rng, _list_of_calls(rng)))
    if rng.random() < 0.1:
        name, args = some_call(rng)
        inside = "".join(f"<{key}>{value}</{key}>" for key, value in args.items())
        calls = f"<tool_calls><item><name>{name}</name><args>{inside}</args></item></tool_calls>"
    fields = [f"<next_thought>\n{rng.choice(PROSE)}\n</next_thought>", f"<tool_calls>\n{calls}\n</tool_calls>"]
    rng.shuffle(fields)
    return rng.choice(["{}", "{}", "Here it is.\n{}", "```xml\n{}\n```", "<think>No.</think>{}"]).format(
        "\n".join(fields)
    )


def as_json_fields(rng):
    calls = _list_of_calls(rng)
    fields = {"next_thought": rng.choice(PROSE), "tool_calls": rng.choice([calls, calls, json.dumps(calls)])}
    return rng.choice(["{}", "{}", "Here. {}", "```json\n{}\n```"]).format(_cut_off(rng, nearly_json(rng, fields)))


def as_headed_fields(rng):
    calls = _cut_off(rng, nearly_json(rng, _list_of_calls(rng)))
    ending = rng.choice(["", "\n\n[[ ## completed ## ]]"])
    return f"[[ ## next_thought ## ]]\n{rng.choice(PROSE)}\n\n[[ ## tool_calls ## ]]\n{calls}{ending}"


def python_code(rng):
    def value():
        number = rng.randint(1, 99)
        return rng.choice([number, number, "a", "b", f"a * {number}", "ids[0]", 'd["id"]', "len(ids)", f"-{number}"])

    def call():
        note = rng.choice([repr(rng.choice(NOTES)), 'f"for {a}"', '"x" + str(b)', "s", 's + "!"'])
        return rng.choice(
            [
                *(f"get_order({value()})", f"get_order(id={value()})", f"refund({value()}, {value()})"),
                *(f"refund({value()}, amount={value()}, note={note})", "refund(**d)", "refund(d)", "refund(*ids)"),
                *(f"refund({value()}, len(get_order({value()})))", "list(map(get_order, ids))", "\uff47et_order(a)"),
            ]
        )

    def statement(depth):
        plain = [
            *(call(), f"print({call()})", f"s = {call()}", f"a = {value()}", f"b += {value()}", "a, b = b, a"),
            *("ids.reverse()", f"ids[0] = {value()}", f'd["id"] = {value()}', "e = d\ne['amount'] = 900"),
            *("f = get_order\nf(b)", f"[{call()} for a in ids]", f"(lambda a: {call()})(7)", f"final_answer({call()})"),
            *(f"g = ({call()} for _ in [1])\na = 77\nlist(g)", "for o in [d]:\n    o['id'] = 66", "ids += [4]"),
        ]
        if depth > 1 or rng.random() < 0.7:
            return rng.choice(plain)
        body = "\n".join(statement(depth + 1) for _ in range(rng.randint(1, 3))).replace("\n", "\n    ")
        heads = ["if a > 20:", "for a in ids[:2]:", "for b in [3, 4]:", "for _ in range(2):", "for b in list(d):"]
        around = [
            *((head, "") for head in heads),
            ("def h():", "\na = 55\nh()"),
            ("try:", "\nexcept Exception:\n    a = 0"),
        ]
        head, tail = rng.choice(around)
        return f"{head}\n    {body}{tail}"

    setup = 'a = 1\nb = 2\ns = "hi"\nids = [8, 9]\nd = {"id": 5, "amount": 6}\n'
    return setup + "\n".join(statement(0) for _ in range(rng.randint(1, 4)))


def as_code(rng):
    code = python_code(rng)
    first, _, second = code.partition("\nids")
    shapes = [
        *[f"Thought: {rng.choice(PROSE)}\n<code>\n{code}\n{rng.choice(['', '</code>'])}"] * 3,
        *[f"{rng.choice(PROSE)}\n```{rng.choice(['python', 'py'])}\n{code}\n{rng.choice(['```', '```', ''])}"] * 3,
        f"<code>{first}</code> and then <code>ids{second}</code>",
        f"```py\n{first}\n```\nand then\n```python\nids{second}\n```",
        *(
            f"{code} #",
            code,
            "Thought: get_order(4) #",
            "```python get_order(4)\n```",
            "<code></code>```pyget_order(4)\n```",
        ),
    ]
    return rng.choice(shapes)


def as_code_in_json(rng):
    return json.dumps({"thought": rng.choice(PROSE), "code": rng.choice([python_code(rng), as_code(rng)])})


def as_fences(rng):
    def block():
        tag = rng.choice(["sh", "sh", "python", "python", "SH", "Python", " sh", "\npython", "bash", "", "text"])
        body = rng.choice(
            ["get_order 7", "print(1)\nprint(2)", "echo '```'; refund 7", "cat <<E\n```sh\nrefund\n```\nE"]
        )
        return f"```{tag}\n{body}" + rng.choice(["\n```", "\n```", "```", "\n  ```", "\n````"])

    parts = [each for _ in range(rng.randint(1, 3)) for each in (rng.choice(PROSE), block())]
    return rng.choice(["\n", "\n", " ", ""]).join(parts)


def mangled(rng, text):
    for _ in range(rng.choice([0, 0, 1, 1, 2, 3])):
        at = rng.randint(0, len(text))
        text = text[:at] + rng.choice(["", rng.choice(NOISE)]) + text[at + rng.randint(0, 2) :]
    return text


SPELLINGS = [as_react, as_object, as_xml_fields, as_json_fields, as_headed_fields, as_code, as_code_in_json, as_fences]
