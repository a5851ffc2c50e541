use berth_abi::Quantity;
use berth_cel::{Budget, Expression, Value};

fn evaluate(source: &str) -> Result<bool, String> {
    let gpu = Value::map([
        ("model", Value::text("A100")),
        ("driver", Value::version("570.0.0-rc.1+build").unwrap()),
        ("memory", Value::quantity(Quantity::from_units(40 << 30))),
        ("lanes", Value::list([Value::int(1), Value::int(2)])),
    ]);
    let expression = Expression::compile(source, &["x"], |_| None).map_err(|error| error.to_string())?;
    let mut budget = Budget::new(1_000_000);
    expression.holds(vec![("x", Value::map_of_maps([("gpu", gpu)]))], &mut budget).map_err(|error| error.to_string())
}

#[test]
fn each_of_kubernetes_libraries_is_there() {
    for source in [
        "cel.bind(g, x.gpu, g.model.lowerAscii().matches('^[ah]100$'))",
        "x.other.size() == 0 && !('other' in x) && x.exists_one(key, key == 'gpu')",
        "x.gpu.?link.orValue('slow') == 'slow' && !has(x.gpu.link) && x.gpu[?'model'].hasValue()",
        "x.gpu.memory.compareTo(quantity('40Gi')) == 0 && x.gpu.memory == quantity('40960Mi')",
        "quantity('1.5k').add(1).sub(quantity('500')).asInteger() == 1001 && !quantity('0.5').isInteger()",
        "sign(quantity('-1k')) == -1 && quantity('250m').asApproximateFloat() == 0.25 && !isQuantity('1GB')",
        "x.gpu.driver.isLessThan(semver('570.0.0')) && x.gpu.driver == semver('570.0.0-rc.1')",
        "semver('v01.02', true).minor() == 2 && isSemver('v1.0.0', true) && !isSemver('v1.0.0')",
        "x.gpu.lanes.includes(2) && x.gpu.model.includes('A100') && !x.gpu.model.includes('A')",
        "[1, 2, 2].isSorted() && [1, 2].sum() == 3 && [2, 1].min() == 1 && ['a', 'b'].max() == 'b'",
        "[1, 2, 1].indexOf(1) == 0 && [1, 2, 1].lastIndexOf(1) == 2 && [1].indexOf(5) == -1",
        "'a1 b22'.find('[0-9]+') == '1' && 'a1 b22'.findAll('[0-9]+') == ['1', '22'] && 'aa'.findAll('a', 1).size() == 1",
        "sets.contains([1, 2], [2]) && 'a,b'.split(',').join('-') == 'a-b' && '%d'.format([1]) == '1'",
        "{'a': 1}.all(key, value, value == 1) && [3, 1].sort() == [1, 3] && [1, 2].map(n, n * 2).filter(n, n > 2) == [4]",
        "url('https://[::1]:443/a b?k=1&k=2').getHost() == '[::1]:443' && url('/a?k=1&k=2').getQuery() == {'k': ['1', '2']}",
        "url('https://example.com').getEscapedPath() == '' && url('/a').getScheme() == '' && !isURL('../a')",
        "cidr('10.0.0.0/8').containsIP(ip('10.1.2.3')) && ip.isCanonical('::1')",
        "!format.dns1123Label().validate('a-1').hasValue() && format.named('uuid').value().validate('x').hasValue()",
        "timestamp('2026-01-01T00:00:00Z') + duration('1h') > timestamp('2026-01-01T00:30:00Z') && type(1) == int",
        "x.gpu.missing == 1 || optional.none().or(optional.of(true)).value()",
    ] {
        assert_eq!(evaluate(source), Ok(true), "{source}");
    }
}

#[test]
fn an_error_says_what_is_wrong_and_where() {
    for (source, message) in [
        ("x.gpu.model ==", "1:15: Syntax error"),
        ("true &&\n  y.gpu", "2:3: undeclared reference to 'y'"),
        ("false && x.gpu.model.shout()", "undeclared reference to 'shout'"),
        ("x.gpu.link == 'fast'", "no such key: link"),
        ("x.gpu.model", "must evaluate to bool, not string"),
        ("x.gpu.model.matches('(')", "matches"),
        (&" ".repeat(20_000), "longer than 10 KiB"),
    ] {
        let error = evaluate(source).unwrap_err();
        assert!(error.contains(message), "{source}: {error}");
    }
}

#[test]
fn no_expression_runs_long_or_fills_the_memory() {
    let nested = |levels: usize, open: &str, core: &str| format!("{}{core}{}", open.repeat(levels), ")".repeat(levels));
    for source in [
        nested(9, "[0, 1, 2, 3, 4, 5, 6, 7, 8, 9].all(n, ", "true"),
        format!("cel.bind(s, 'ab', {})", nested(40, "cel.bind(s, s + s, ", "s == ''")),
        format!("cel.bind(l, [1], {})", nested(40, "cel.bind(l, [l, l], ", "l == []")),
        format!("'ab'{} == ''", ".replace('', 'abcdefghij')".repeat(30)),
        "cel.bind(l, lists.range(1000), l.all(n, sets.contains(l, l)))".into(),
        "lists.range(1000).all(a, lists.range(200).all(b, !'aaaaaaaaaaaaaaaa'.matches('(a?){200}b')))".into(),
    ] {
        assert_eq!(evaluate(&format!("{source} || true")), Err("actual cost limit exceeded".into()), "{source}");
    }
    for source in [nested(3000, "(", "true"), format!("1{} == 0", "+1".repeat(4000)), format!("x{}", ".a".repeat(4000))]
    {
        assert!(evaluate(&source).is_err(), "{source:.40}");
    }
}

#[test]
fn what_is_cheap_in_kubernetes_is_cheap_here() {
    let table = format!("{{{}}}", String::from_iter((0..400).map(|key| format!("{key}: true, "))));
    for source in [
        "cel.bind(l, lists.range(5000), l.all(n, l[n] < l.size()))".into(),
        format!("lists.range(5000).all(n, {table}[n % 400] && n % 400 in {table})"),
        format!("!(0 in [{}])", "1, ".repeat(3000)),
        "lists.range(3000).map(n, 'abcdefghij').join().split('j', 2)[0].indexOf('c', 1) == 2".into(),
    ] {
        assert_eq!(evaluate(&source), Ok(true), "{source:.80}");
    }
}

#[test]
fn what_an_expression_reads_is_known_beforehand() {
    for (source, paths) in [
        ("x.a['b'].c == 1 && has(x.d.e) && 'g' in x.f", &["x.a.b.c", "x.d.e", "x.f.g"][..]),
        ("cel.bind(y, x.a, y.?b.hasValue() && y.c)", &["x.a.b", "x.a.c"]),
        ("cel.bind(y, x.a.b, true)", &["x.a.b"]),
        ("x.a[x.b] && x.c.all(x, x.d)", &["x.a", "x.b", "x.c"]),
        ("[x].size() == 1", &["x"]),
    ] {
        let expression = Expression::compile(source, &["x"], |_| None).unwrap();
        assert_eq!(Vec::from_iter(expression.reads().iter().map(|path| path.join("."))), paths, "{source}");
    }
}
