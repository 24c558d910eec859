"""The row-pattern jobs without MATCH_RECOGNIZE: rewritten for DuckDB and Polars, and as loops compiled for each.

DuckDB's `over ()` windows lean on the order of the rows and skip the sort.
"""

from __future__ import annotations

import numba
import numpy as np
import polars as pl
from event_data import CLOCK, HOUR, SPIKE, US, Peers, Stream
from polars import col


@numba.njit
def packed(slots, found):  # type: ignore[no-untyped-def]
    """Keys and positions of the results that each key wrote from its own first slot on."""
    keys = np.repeat(np.arange(len(found)), found)
    return keys, np.arange(len(keys)) + (slots[:-1] - found.cumsum() + found)[keys]


@numba.njit(parallel=True)
def window_loop(bounds, time, room, litres):  # type: ignore[no-untyped-def]
    spans, total, found = np.empty((len(time), 3), np.int64), np.empty(len(time)), np.zeros_like(bounds[1:])
    for key in numba.prange(len(found)):
        i, at, stop = bounds[key], bounds[key], bounds[key + 1]
        while i < stop:
            end, j, running = i, i, 0.0
            while room[i] == 0 and j < stop and time[j] < time[i] + 4 * HOUR * US:
                running += litres[j]
                if room[j] == 1:
                    end, total[at] = j, running
                j += 1
            if end > i:
                spans[at], at = (time[i], time[end], end - i + 1), at + 1
            i = end + 1
        found[key] = at - bounds[key]
    keys, kept = packed(bounds, found)
    return keys, spans[kept, 0], spans[kept, 1], spans[kept, 2], total[kept]


def tuple_window(home: Stream) -> Peers:
    """Each window depends on the one before. A span that overlaps no earlier one is `sure`: chains start there."""
    query = """with recursive numbered as materialized (select house, time, room, litres, row_number() over () as n,
            sum(litres) over so_far as running, sum((room = 'Kitchen')::double) over so_far as kitchens
            from home window so_far as (rows unbounded preceding)),
        firsts as (select b.house, min(b.time) as start_time, min(k.time) as end_time, min(b.n) as head,
            min(k.n) as tail, min(k.running) - min(b.running - b.litres) as total
            from (from numbered where room = 'Bathroom') b asof join (from numbered where room = 'Kitchen') k
            on b.house = k.house and k.time < b.time + interval 4 hour where k.n > b.n group by b.house, b.kitchens),
        spans as materialized (select *, head > lag(tail, 1, 0) over (order by head) as sure from firsts),
        links as materialized (select a.*, if(b.sure, null, b.head) as next
            from spans a asof left join spans b on a.house = b.house and b.head > a.tail),
        chain as (from links where sure union all select links.* from chain join links on links.head = chain.next)
        select house, start_time, end_time, tail - head + 1 as events, total from chain"""
    numbered = home.lazy.with_row_index("n").with_columns(clock=CLOCK, running=col("litres").cum_sum())
    kitchens = numbered.filter(room="Kitchen").select("clock", tail="n", end_time="time", through="running")
    starts = numbered.filter(room="Bathroom").with_columns(col("clock") + (4 * HOUR * US - 1))
    spans = starts.join_asof(kitchens, on="clock", check_sortedness=False).filter(col("tail") > col("n"))
    events, total = col("tail") - col("n") + 1, col("through") - col("running") + col("litres")

    def with_polars() -> pl.DataFrame:
        rows = spans.collect()
        sure = rows["n"].gt(rows["tail"].shift()).fill_null(True).append(pl.Series([True]))
        chains = [sure[:-1].arg_true()]
        while len(chains[-1]):
            following = rows["n"].search_sorted(rows["tail"].gather(chains[-1]))
            chains.append(following.filter(~sure.gather(following)))
        return rows[pl.concat(chains)].select("house", "time", "end_time", events=events, total=total)

    return {"duckdb": home.duckdb(query), "polars": with_polars, "loop": home.loop(window_loop, "time room litres")}


@numba.njit(parallel=True)
def v_loop(bounds, time, price):  # type: ignore[no-untyped-def]
    """A three-state automaton with no branch to mispredict: it always writes a match, and keeps only real ones."""
    slots, found = bounds // 3 + np.arange(len(bounds)), np.zeros_like(bounds[1:])
    rows = np.empty((slots[-1], 3), np.int32)
    for key in numba.prange(len(found)):
        p, base, out = price[bounds[key] : bounds[key + 1]], bounds[key], rows[slots[key] : slots[key + 1]]
        top, low, at, falling, rising = 0, 0, 0, False, False
        for i in range(len(p)):
            move = p[min(i + 1, len(p) - 1)] - p[i]
            top, low = top + (i - top) * (not (falling | rising)), low + (i - low) * falling
            out[at, 0], out[at, 1], out[at, 2] = base + top, base + i, base + low
            at += rising & (move <= 0)
            falling, rising = (move < 0) & (not rising), (move > 0) & (falling | rising)
        found[key] = at
    keys, kept = packed(slots, found)
    return keys, time[rows[kept, 0]], time[rows[kept, 1]], price[rows[kept, 2]]


def v_shape(quotes: Stream) -> Peers:
    """A V that `touches` a match loses its first row to it. That kills a V with one DOWN row, so such Vs alternate."""
    query = """with moves as (select symbol, time, price, lead(time) over () as next_time,
            if(symbol = lag(symbol) over (), sign(price - lag(price) over ()), 0) as move,
            if(symbol = lead(symbol) over (), sign(lead(price) over () - price), 0) as next_move from quotes),
        vs as (select symbol, lag(time, 2) over () as top, lag(next_time, 2) over () as second, time as end_time,
            lag(price) over () as bottom, lag(move, 2) over () = 1 and lag(move, 3, 0) over () = -1 as touches,
            touches and second = lag(time) over () as frail
            from moves where move <> next_move qualify move = 1 and lag(move) over () = -1),
        counted as (select *, row_number() over () as n from vs),
        judged as (select *, (n - max(if(frail, 0, n)) over (rows unbounded preceding)) % 2 = 0 as hit from counted)
        select symbol, if(touches and lag(hit) over (), second, top) as start_time, end_time, bottom
        from (from judged) qualify hit"""
    price, move, n = col("price"), col("move"), col("n")
    step = (price > price.shift()).cast(pl.Int8) - (price < price.shift()).cast(pl.Int8)
    moves = quotes.lazy.select(move=pl.when(col("symbol") == col("symbol").shift()).then(step).otherwise(0))
    turns = moves.with_row_index("end").filter(move != move.shift(-1, fill_value=0))
    touches = (move.shift(2) == 1) & (move.shift(3, fill_value=0) == -1)
    vs = turns.with_columns(top=col("end").shift(2), low=col("end").shift(), touches=touches)
    vs = vs.filter(move == 1, move.shift() == -1).with_row_index("n")
    hit = (n - pl.when("touches", col("low") - col("top") == 1).then(0).otherwise(n).cum_max()) % 2 == 0
    matches = vs.with_columns(hit=hit).with_columns(col("top") + (col("touches") & col("hit").shift())).filter("hit")

    def with_polars() -> tuple[pl.Series, ...]:
        (top, end, low), rows = matches.select("top", "end", "low").collect(), quotes.frame
        return rows["symbol"][top], rows["time"][top], rows["time"][end].alias("end_time"), rows["price"][low]

    return {"duckdb": quotes.duckdb(query), "polars": with_polars, "loop": quotes.loop(v_loop, "time price")}


@numba.njit
def rare_loop(bounds, time, p, volume):  # type: ignore[no-untyped-def]
    rows = []
    for begin in range(0, len(time), 256):
        if np.count_nonzero(volume[begin : begin + 256] >= SPIKE):
            for i in range(begin, min(begin + 256, len(time) - 3)):
                if volume[i] >= SPIKE and p[i] > p[i + 1] > p[i + 2] < p[i + 3] and volume[i + 3] < SPIKE:
                    rows.append(i)
    at = np.array(rows)
    at = at[np.searchsorted(bounds, at, "right") == np.searchsorted(bounds, at + 3, "right")]
    return np.searchsorted(bounds, at, "right") - 1, time[at], time[at + 3], p[at + 2]


def rare_sequence(quotes: Stream) -> Peers:
    """Matches cannot overlap, so each peer finds the spikes and reads only the three rows after each."""
    query = f"""select symbol, min(time) as start_time, max(time) as end_time, min(price) as bottom
        from (select rowid as spike, step from quotes, range(4) steps (step) where volume >= {SPIKE})
        join quotes on quotes.rowid = spike + step group by spike, symbol
        having count(*) = 4 and list(price order by step)[1] > list(price order by step)[2]
        and list(price order by step)[3] < least(list(price order by step)[2], list(price order by step)[4])
        and arg_max(volume, step) < {SPIKE}"""

    def with_polars() -> pl.DataFrame:
        spikes = (quotes.frame["volume"][:-3] >= SPIKE).arg_true()
        a, b, c, d = (quotes.frame[spikes + step] for step in range(4))
        shaped = (a["price"] > b["price"]) & (b["price"] > c["price"]) & (c["price"] < d["price"])
        matches = a.select("symbol", "time", end_time=d["time"], bottom=c["price"])
        return matches.filter(shaped & (a["symbol"] == d["symbol"]) & (d["volume"] < SPIKE))

    return {"duckdb": quotes.duckdb(query), "polars": with_polars, "loop": quotes.loop(rare_loop, "time price volume")}
