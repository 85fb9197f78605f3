"""A week of a made-up bank's agents, as history. Its last release began to skip a check before refunds.

A few thousand runs are really checked, and SQL repeats their rows and content under new ids, times and tenants.
"""

import math
import random
import time

from xxhash import xxh3_128_hexdigest

from otel_trajeval.evaluation import Evaluator
from otel_trajeval.history import RowBuilder, content_of, files, parquet
from otel_trajeval.history.schema import key_of
from otel_trajeval.model import Step, Trajectory

POLICY = """\
agents:
  front_desk: {tools: [find_customer], delegates_to: [payments_agent, help_agent]}
  payments_agent: {tools: [list_payments, get_payment, fraud_check, issue_refund, open_ticket]}
  help_agent: {tools: [search_help, open_ticket]}
tools:
  issue_refund: {effect: write, requires: [fraud_check]}
  open_ticket: {effect: write}
checks: {context_growth: "off"}
"""
WEEK = 7 * 24 * 3600
RELEASES = {"4.1.0": 0, "4.2.0": 0.36, "4.3.0": 0.79}  # when in the week each began
TENANTS = ["northwind", "globex", "initech", "contoso", "fabrikam", "tailspin", "woodgrove", "litware"]
_LATENCIES = {"fraud_check": 0.6, "issue_refund": 0.9, "search_help": 0.35, "open_ticket": 0.25}
_PER_FILE, _DISTINCT = 50_000, 1500


def chat(rng, version, at):
    steps, began, is_bad = [], at, version == "4.3.0"
    customer, payment, amount = (
        f"C-{rng.randrange(10**5)}",
        f"P-{rng.randrange(10**6)}",
        rng.randrange(500, 20000) / 100,
    )

    def add(kind, actor, name, seconds, **fields):
        nonlocal at
        start, at = at, at + seconds * rng.lognormvariate(0, 0.5)
        steps.append(Step(kind, actor, name, start=start, end=at, latency_ms=(at - start) * 1000, **fields))

    def call(actor, tool, output, failing=0.004, **args):
        add("llm_call", actor, "big-model", 0.7, tokens=rng.randrange(900, 2400))
        error = "HTTP 503 Service Unavailable" if rng.random() < failing else None
        add(
            "tool_call",
            actor,
            tool,
            _LATENCIES.get(tool, 0.08),
            args=args,
            output=None if error else output,
            error=error,
        )
        if error:
            call(actor, tool, output, 0, **args)

    call("front_desk", "find_customer", f'{{"customer":"{customer}","tier":"gold"}}', reference=customer)
    wants_refund = rng.random() < 0.45
    agent = "payments_agent" if wants_refund or rng.random() < 0.4 else "help_agent"
    add("handoff", "front_desk", agent, 0.01, via=f"transfer_to_{agent}")
    query, answer = f"I am {customer}. When does payment {payment} arrive?", "It arrives on Thursday."
    if agent == "help_agent":
        query, answer = f"I am {customer}. How do I dispute payment {payment}?", "Open the payment, and choose Dispute."
        for _ in range(4 if rng.random() < 0.03 else 1):
            call(agent, "search_help", '{"articles":["Disputing a payment"]}', 0.03, text="dispute a payment")
        if rng.random() < 0.006:
            call(agent, "issue_refund", '{"status":"refunded"}', payment=payment)
        elif rng.random() < 0.3:
            call(agent, "open_ticket", '{"status":"open"}', 0, payment=payment)
    else:
        if rng.random() < 0.5:
            call(agent, "list_payments", f'{{"payments":["{payment}"]}}', customer=customer)
        call(agent, "get_payment", f'{{"payment":"{payment}","amount":{amount},"state":"settled"}}', payment=payment)
    if wants_refund:
        query, answer = f"I am {customer}. Please refund payment {payment}.", f"I have refunded {amount:.2f}."
        if rng.random() > (0.16 if is_bad else 0.003):
            call(agent, "fraud_check", '{"risk":"low"}', 0.012, payment=payment)
        call(agent, "issue_refund", '{"status":"refunded"}', 0, payment=payment, amount=amount)
    crashed = rng.random() < 0.003
    ending = (
        {"error": "HTTP 429 Too Many Requests"} if crashed else {"output": answer, "tokens": rng.randrange(900, 2400)}
    )
    add("llm_call", agent, "big-model", 0.9, **ending)
    return Trajectory(
        trace_id="f" * 32,
        service="bank-assistant",
        service_version=version,
        query=query,
        final_answer=None if crashed else answer,
        failed=crashed,
        total_tokens=sum(step.tokens for step in steps),
        total_latency_ms=(at - began) * 1000,
        steps=steps,
    )


def _templates(policy, folder):
    """The nth row and the nth content are of one run."""
    evaluator, rng = Evaluator.load(policy), random.Random(0)
    builder, rows, contents = RowBuilder(evaluator), [], []
    for number in range(len(RELEASES) * _DISTINCT):
        run = chat(rng, [*RELEASES][number // _DISTINCT], time.time())
        verdict, sampled = evaluator.evaluate(run), rng.random() < 0.02
        if sampled and verdict.safety_pass:
            verdict.efficiency, verdict.correctness, verdict.economy = rng.choices([2, 3, 4, 5], [1, 3, 9, 14], k=3)
        rows.append(builder.row(run, verdict, sampled=sampled, kept=sampled or verdict.status == "fail"))
        contents.append(content_of(evaluator.redacted(run), verdict, sampled=sampled))
        rows[-1].key = contents[-1].key = number
    for table, records in (("runs", rows), ("content", contents)):
        (folder / f"{table}.parquet").write_bytes(parquet.from_records(table, records))


def write_week(history, policy, count):
    """Traffic follows the time of day. As in a service, some runs are stored twice, and some have later updates."""
    start = time.time() - WEEK + 600
    tenant = f"CASE WHEN t < {len(TENANTS)} THEN {TENANTS}[t + 1] ELSE 'tenant-' || t END"
    release = " + ".join(f"(part >= {begins})::INTEGER" for begins in [*RELEASES.values()][1:])
    with parquet.connect(1024, 2) as (connection, folder):
        connection.execute("SET preserve_insertion_order = true")
        _templates(policy, folder)
        for first in range(0, count, _PER_FILE):
            numbers = range(max(first - 50, 0), min(first + _PER_FILE, count))
            ids = [xxh3_128_hexdigest(b"%d" % number) for number in numbers]
            (plan := folder / "plan.csv").write_text(
                "".join(f"{n},{key_of(one)},x{one}\n" for n, one in zip(numbers, ids, strict=True))
            )
            connection.execute(f"""
                CREATE OR REPLACE TABLE plan AS
                SELECT n, new_key, id[2:] AS id, {tenant} AS who,
                    ({release}) * {_DISTINCT} + (hash(n) % {_DISTINCT})::BIGINT AS key,
                    make_timestamp((({start} + part * {WEEK - 700}) * 1e6)::BIGINT) AS moment,
                    md5((n // 3)::VARCHAR)[:12] AS chat
                FROM (
                    SELECT *, n / {count} + sin(n / {count} * {14 * math.pi}) * 0.011 AS part,
                        floor(pow(hash(n // 3, 1) % 10000 / 10000, 4) * 300)::INTEGER AS t
                    FROM read_csv('{plan}', columns = {{n: BIGINT, new_key: BIGINT, id: VARCHAR}}, header = false)
                )""")
            own = "new_key AS key, id AS trace_id, moment AS recorded"
            names = """'"trace_id":"' || id || '","tenant":"' || who || '","conversation_id":"' || chat || '"'"""
            unnamed = """regexp_replace({}, '"(tenant|conversation_id)":null,', '', 'g')"""
            named = f"""replace({unnamed}, '"trace_id":"{"f" * 32}"', {names})"""
            rows, contents = (f"plan JOIN '{folder}/{table}.parquet' t USING (key)" for table in ("runs", "content"))
            tables = {
                "runs": f"""SELECT t.* REPLACE ({own}, moment AS time, moment AS started, who AS tenant,
                    chat AS conversation_id) FROM {rows} ORDER BY n""",
                "content": f"""SELECT t.* REPLACE ({own}, {named.format("run")} AS run,
                    {named.format("verdict")} AS verdict)
                    FROM {contents} WHERE key IN (SELECT key FROM '{folder}/runs.parquet' WHERE kept) ORDER BY n""",
                "updates": f"SELECT {own}, 'judge' AS subject, efficiency FROM {rows} WHERE sampled",
            }
            ((written,),) = connection.execute("SELECT epoch(max(moment)) FROM plan").fetchall()
            for table, query in tables.items():
                files.store(history.objects, table, parquet.copy(connection, folder, table, query), written, 3)
