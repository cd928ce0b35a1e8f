"""The functions and operators that random queries use, by the kind that each gives.

`<kind>` stands for a value of that kind, and `<one|other>` for either text. Where the dialects
are meant to differ, a form holds both spellings, as `«Steed's¦DuckDB's»`.
"""


def _forms(text):
    return tuple(form.strip() for line in text.strip().split("\n") for form in line.split(";"))


def _rounded(forms):
    """Results that are not exact, as integers. The odd offset keeps them clear of the edges."""
    return tuple(f"TRY_CAST(floor({form} * 100 + 0.3183e0) AS BIGINT)" for form in forms)


_PARTS = "year|quarter|month|week|day|hour|minute|second"
_DATE_PARTS = "year|quarter|month|week|day|dayofweek|isodow|dayofyear|isoyear|decade|century"

# The optimizer sees through these, so they are chosen as often as all the functions together.
OPERATORS = {
    "int": _forms("""
        (<int> + <int>); (<int> - <int>); (<int> * <-1|2|3>); (- <int>); (<int> % <2|3|5>)
        (<int> // <2|3>); (<int> <%|//> nullif(<int>, 0)); CASE <int> WHEN <int> THEN 1 ELSE 2 END
    """),
    "float": _forms("(<float> + <float>); (<float> - <int>); (<float> * <int>); (<int> / 4)"),
    "text": _forms("(<text> || <text>); <lower|upper>(<text>)"),
    "wide": _forms("(<wide> + <int>); (- <wide>)"),
}
FUNCTIONS = {
    "int": _forms(f"""
        abs(<int>); sign(<int>)«¦::BIGINT»; <gcd|lcm|xor>(<int>, <int>); (<int> & <int>)
        bit_count(<int>«¦::BIGINT»)«¦::BIGINT»; CAST(<bool> AS BIGINT); (<wide> % 10)
        CAST(<floor|ceil|round|trunc>(<float>) AS BIGINT); TRY_CAST(<text> AS BIGINT)
        <len|strlen|ascii|unicode|bit_length>(<text>); <strpos|instr>(<text>, <text>)
        len(<ints>); <list_min|list_max|list_count|list_first|list_last>(<ints>)
        list_sum(<ints>)«¦::BIGINT»; list_unique(<ints>)«¦::BIGINT»; list_extract(<ints>, <1|2|-1>)
        list_position(<ints>, <1|2|3>); len(string_split(<text>, '<a| >'))
        {{'a': <int>, 'b': <text>}}.a; date_part('<{_PARTS}>', <time>); <{_DATE_PARTS}>(<date>)
        extract(<{_PARTS}> FROM <time>); date_diff('<{_PARTS}>', <time>, <time>)
        date_sub('<{_PARTS}>', <time>, <time>); (<date> - <date>); (epoch_ms(<time>) % 100000)
    """)
    + _rounded(_forms("<sqrt|cbrt>(abs(<float>)); ln(abs(<int>) + 1); <sin|cos|atan>(<float>)")),
    "float": _forms("""
        <abs|floor|ceil|round|trunc>(<float>); CAST(<int> AS DOUBLE); (<float> % 2); (- <float>)
        pow(<int> % 9, 2)
    """),
    "text": _forms("""
        CAST(<int> AS VARCHAR); CAST(<bool> AS VARCHAR); CAST(<time> AS VARCHAR)
        CAST(<date> AS VARCHAR); substring(<text>, abs(<int>), <0|1|2|3>)
        <left|right>(<text>, <int>); translate(<text>, 'ab', 'x')
        <reverse|trim|md5|hex|strip_accents|url_encode>(<text>); <ltrim|rtrim|trim>(<text>, <text>)
        concat(<text>, <int>); concat_ws('-', <text>, <text>); replace(<text>, <text>, <text>)
        repeat(<text>, <int> % 3); <lpad|rpad>(<text>, <0|2|5>, '<*|ab>')
        split_part(<text>, '<a| |b>', <1|2|-1>); regexp_extract(<text>, '<a.|[a-z]+|b$>')
        regexp_replace(<text>, '<a|[a-z]+|^.>', '<x|>'<|, 'g'>); printf('%s:%d', <text>, <int>)
        format('{}/{}', <int>, <text>); <dayname|monthname>(<date>)
        strftime(<time>, '<%Y-%m|%d %b %y|%H:%M:%S|%j %a>')
    """),
    "bool": _forms("""
        <contains|starts_with|ends_with>(<text>, <text>)
        regexp_matches(<text>, '<^a|b$|a.*s|[A-Z]>')
        (<text> <LIKE|NOT LIKE|ILIKE> '<%|a%|%a|%b%|_|a_|_%_|%a%s%|ab|%_本>'); (<text> LIKE <text>)
        list_contains(<ints>, <int>); list_has_any(<ints>, <ints>); CAST(<int> AS BOOLEAN)
        (<bool> IS <|NOT ><TRUE|FALSE>)
    """),
    "time": _forms(f"""
        (<time> <+|-> INTERVAL <1|3|14> <DAY|HOUR|MINUTE|MONTH|YEAR>); CAST(<date> AS TIMESTAMP)
        (<time> + to_<days|hours|minutes>(CAST(<int> % 99 AS INTEGER)))
        date_trunc('<{_PARTS}>', <time>)
        time_bucket(INTERVAL '<15 minutes|6 hours|2 days|3 months>', <time>)
        epoch_ms(<int> * 9999«¦::BIGINT»)
        strptime(strftime(<time>, '%d/%m/%Y %H'), '%d/%m/%Y %H')
    """),
    "date": _forms("""
        CAST(<time> AS DATE); (<date> <+|-> CAST(<int> % 99 AS INTEGER)); last_day(<date>)
        make_date(2020, abs(<int>) % 12 + 1, <1|28>)
    """),
    "ints": _forms("""
        [<int>, <int>]; <list_sort|list_reverse|list_reverse_sort|array_pop_back>(<ints>)
        list_concat(<ints>, <ints>); list_append(<ints>, <int>); list_sort(list_distinct(<ints>))
        list_slice(<ints>, <1|2>, <2|-1>); range(<int> % 4)
        list_filter(<ints>, lambda e: e > <leaf>); list_transform(<ints>, lambda e: e + <leaf>)
    """),
}

# In these `<same>` is of the kind that is wanted, and `<any>` of any. None depends on row order.
EXTREMES = _forms("<min|max>(<same>)")
AGGREGATES = {
    "int": _forms("""
        count(*); count(*); count(<any>); count(DISTINCT <any>); sum(<int>); sum(<int>)
        sum(DISTINCT <int>); quantile_disc(<int>, <0.25|0.5|0.75>)
    """),
    "float": _forms("""
        sum(<float>); sum(<float>); sum(DISTINCT <float>); median(<float>)
        quantile_cont(<float>, <0.25|0.75>)
    """),
    "bool": _forms("<bool_and|bool_or>(<bool>)"),
}
INEXACT_AGGREGATES = _forms("""
    avg(<int>); avg(<float>); avg(DISTINCT <int>)
    <var_pop|var_samp|stddev_pop|stddev_samp>(<float>)
    <covar_pop|covar_samp>(<float>, <int>)
""")
(ROUNDED,) = _rounded(["{}"])
