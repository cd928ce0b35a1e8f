-- The 22 business questions of TPC-H, with the specification's validation parameters. JSON holds
-- dates as strings, so each query casts them. Every ORDER BY gives a total order.

-- 1 pricing summary
SELECT l_returnflag, l_linestatus,
    sum(l_quantity) AS sum_qty,
    sum(l_extendedprice) AS sum_base_price,
    sum(l_extendedprice * (1 - l_discount)) AS sum_disc_price,
    sum(l_extendedprice * (1 - l_discount) * (1 + l_tax)) AS sum_charge,
    avg(l_quantity) AS avg_qty,
    avg(l_extendedprice) AS avg_price,
    avg(l_discount) AS avg_disc,
    count(*) AS count_order
FROM lineitem
WHERE l_shipdate::DATE <= DATE '1998-12-01' - INTERVAL 90 DAY
GROUP BY l_returnflag, l_linestatus
ORDER BY l_returnflag, l_linestatus;

-- 2 cheapest supplier
SELECT s_acctbal, s_name, n_name, p_partkey, p_mfgr, s_address, s_phone, s_comment
FROM part, partsupp, supplier, nation, region
WHERE ps_partkey = p_partkey AND s_suppkey = ps_suppkey
    AND n_nationkey = s_nationkey AND r_regionkey = n_regionkey
    AND p_size = 15 AND p_type LIKE '%BRASS' AND r_name = 'EUROPE'
    AND ps_supplycost = (
        SELECT min(ps_supplycost)
        FROM partsupp, supplier, nation, region
        WHERE ps_partkey = p_partkey AND s_suppkey = ps_suppkey
            AND n_nationkey = s_nationkey AND r_regionkey = n_regionkey AND r_name = 'EUROPE'
    )
ORDER BY s_acctbal DESC, n_name, s_name, p_partkey
LIMIT 100;

-- 3 shipping priority
SELECT l_orderkey, sum(l_extendedprice * (1 - l_discount)) AS revenue,
    o_orderdate::DATE AS order_date, o_shippriority
FROM customer, orders, lineitem
WHERE o_custkey = c_custkey AND l_orderkey = o_orderkey
    AND c_mktsegment = 'BUILDING'
    AND o_orderdate::DATE < DATE '1995-03-15' AND l_shipdate::DATE > DATE '1995-03-15'
GROUP BY l_orderkey, order_date, o_shippriority
ORDER BY revenue DESC, order_date, l_orderkey
LIMIT 10;

-- 4 late orders by priority
SELECT o_orderpriority, count(*) AS order_count
FROM orders
WHERE o_orderdate::DATE >= DATE '1993-07-01'
    AND o_orderdate::DATE < DATE '1993-07-01' + INTERVAL 3 MONTH
    AND EXISTS (
        SELECT 1 FROM lineitem
        WHERE l_orderkey = o_orderkey AND l_receiptdate::DATE > l_commitdate::DATE
    )
GROUP BY o_orderpriority
ORDER BY o_orderpriority;

-- 5 local supplier volume
SELECT n_name, sum(l_extendedprice * (1 - l_discount)) AS revenue
FROM customer, orders, lineitem, supplier, nation, region
WHERE o_custkey = c_custkey AND l_orderkey = o_orderkey AND s_suppkey = l_suppkey
    AND s_nationkey = c_nationkey AND n_nationkey = s_nationkey AND r_regionkey = n_regionkey
    AND r_name = 'ASIA'
    AND o_orderdate::DATE >= DATE '1994-01-01'
    AND o_orderdate::DATE < DATE '1994-01-01' + INTERVAL 1 YEAR
GROUP BY n_name
ORDER BY revenue DESC, n_name;

-- 6 revenue forecast
SELECT sum(l_extendedprice * l_discount) AS revenue
FROM lineitem
WHERE l_shipdate::DATE >= DATE '1994-01-01'
    AND l_shipdate::DATE < DATE '1994-01-01' + INTERVAL 1 YEAR
    AND l_discount BETWEEN 0.06 - 0.01 AND 0.06 + 0.01
    AND l_quantity < 24;

-- 7 volume between two nations
SELECT seller.n_name AS supp_nation, buyer.n_name AS cust_nation,
    year(l_shipdate::DATE) AS l_year, sum(l_extendedprice * (1 - l_discount)) AS revenue
FROM supplier, lineitem, orders, customer, nation AS seller, nation AS buyer
WHERE l_suppkey = s_suppkey AND o_orderkey = l_orderkey AND c_custkey = o_custkey
    AND seller.n_nationkey = s_nationkey AND buyer.n_nationkey = c_nationkey
    AND (seller.n_name = 'FRANCE' AND buyer.n_name = 'GERMANY'
        OR seller.n_name = 'GERMANY' AND buyer.n_name = 'FRANCE')
    AND l_shipdate::DATE BETWEEN DATE '1995-01-01' AND DATE '1996-12-31'
GROUP BY supp_nation, cust_nation, l_year
ORDER BY supp_nation, cust_nation, l_year;

-- 8 market share
SELECT o_year, sum(CASE WHEN supp_nation = 'BRAZIL' THEN volume ELSE 0 END) / sum(volume) AS share
FROM (
    SELECT year(o_orderdate::DATE) AS o_year, seller.n_name AS supp_nation,
        l_extendedprice * (1 - l_discount) AS volume
    FROM part, lineitem, supplier, orders, customer, nation AS seller, nation AS buyer, region
    WHERE l_partkey = p_partkey AND s_suppkey = l_suppkey AND o_orderkey = l_orderkey
        AND c_custkey = o_custkey AND seller.n_nationkey = s_nationkey
        AND buyer.n_nationkey = c_nationkey AND r_regionkey = buyer.n_regionkey
        AND r_name = 'AMERICA' AND p_type = 'ECONOMY ANODIZED STEEL'
        AND o_orderdate::DATE BETWEEN DATE '1995-01-01' AND DATE '1996-12-31'
) AS sales
GROUP BY o_year
ORDER BY o_year;

-- 9 profit by nation and year
SELECT n_name, year(o_orderdate::DATE) AS o_year,
    sum(l_extendedprice * (1 - l_discount) - ps_supplycost * l_quantity) AS profit
FROM part, lineitem, partsupp, supplier, orders, nation
WHERE l_partkey = p_partkey AND ps_partkey = l_partkey AND ps_suppkey = l_suppkey
    AND s_suppkey = l_suppkey AND o_orderkey = l_orderkey AND n_nationkey = s_nationkey
    AND p_name LIKE '%green%'
GROUP BY n_name, o_year
ORDER BY n_name, o_year DESC;

-- 10 returned items
SELECT c_custkey, c_name, sum(l_extendedprice * (1 - l_discount)) AS revenue,
    c_acctbal, n_name, c_address, c_phone, c_comment
FROM customer, orders, lineitem, nation
WHERE o_custkey = c_custkey AND l_orderkey = o_orderkey AND n_nationkey = c_nationkey
    AND l_returnflag = 'R'
    AND o_orderdate::DATE >= DATE '1993-10-01'
    AND o_orderdate::DATE < DATE '1993-10-01' + INTERVAL 3 MONTH
GROUP BY c_custkey, c_name, c_acctbal, n_name, c_address, c_phone, c_comment
ORDER BY revenue DESC, c_custkey
LIMIT 20;

-- 11 important stock
SELECT ps_partkey, sum(ps_supplycost * ps_availqty) AS worth
FROM partsupp, supplier, nation
WHERE s_suppkey = ps_suppkey AND n_nationkey = s_nationkey AND n_name = 'GERMANY'
GROUP BY ps_partkey
HAVING sum(ps_supplycost * ps_availqty) > (
    SELECT 0.0001 * sum(ps_supplycost * ps_availqty)
    FROM partsupp, supplier, nation
    WHERE s_suppkey = ps_suppkey AND n_nationkey = s_nationkey AND n_name = 'GERMANY'
)
ORDER BY worth DESC, ps_partkey;

-- 12 shipping modes
SELECT l_shipmode,
    sum(CASE WHEN o_orderpriority IN ('1-URGENT', '2-HIGH') THEN 1 ELSE 0 END) AS high_lines,
    sum(CASE WHEN o_orderpriority NOT IN ('1-URGENT', '2-HIGH') THEN 1 ELSE 0 END) AS low_lines
FROM orders, lineitem
WHERE l_orderkey = o_orderkey
    AND l_shipmode IN ('MAIL', 'SHIP')
    AND l_shipdate::DATE < l_commitdate::DATE AND l_commitdate::DATE < l_receiptdate::DATE
    AND l_receiptdate::DATE >= DATE '1994-01-01'
    AND l_receiptdate::DATE < DATE '1994-01-01' + INTERVAL 1 YEAR
GROUP BY l_shipmode
ORDER BY l_shipmode;

-- 13 customers by number of orders
SELECT order_count, count(*) AS customers
FROM (
    SELECT c_custkey, count(o_orderkey) AS order_count
    FROM customer
    LEFT JOIN orders ON o_custkey = c_custkey AND o_comment NOT LIKE '%special%requests%'
    GROUP BY c_custkey
) AS counted
GROUP BY order_count
ORDER BY customers DESC, order_count DESC;

-- 14 promotion effect
SELECT 100 * sum(CASE WHEN p_type LIKE 'PROMO%' THEN l_extendedprice * (1 - l_discount) ELSE 0 END)
    / sum(l_extendedprice * (1 - l_discount)) AS promo_percent
FROM lineitem, part
WHERE p_partkey = l_partkey
    AND l_shipdate::DATE >= DATE '1995-09-01'
    AND l_shipdate::DATE < DATE '1995-09-01' + INTERVAL 1 MONTH;

-- 15 top supplier
-- A float sum equals its own maximum only because both engines run the CTE once.
WITH revenue AS (
    SELECT l_suppkey, sum(l_extendedprice * (1 - l_discount)) AS total_revenue
    FROM lineitem
    WHERE l_shipdate::DATE >= DATE '1996-01-01'
        AND l_shipdate::DATE < DATE '1996-01-01' + INTERVAL 3 MONTH
    GROUP BY l_suppkey
)
SELECT s_suppkey, s_name, s_address, s_phone, total_revenue
FROM supplier, revenue
WHERE l_suppkey = s_suppkey AND total_revenue = (SELECT max(total_revenue) FROM revenue)
ORDER BY s_suppkey;

-- 16 suppliers of parts
SELECT p_brand, p_type, p_size, count(DISTINCT ps_suppkey) AS suppliers
FROM part, partsupp
WHERE ps_partkey = p_partkey
    AND p_brand <> 'Brand#45' AND p_type NOT LIKE 'MEDIUM POLISHED%'
    AND p_size IN (49, 14, 23, 45, 19, 3, 36, 9)
    AND ps_suppkey NOT IN (
        SELECT s_suppkey FROM supplier WHERE s_comment LIKE '%Customer%Complaints%'
    )
GROUP BY p_brand, p_type, p_size
ORDER BY suppliers DESC, p_brand, p_type, p_size;

-- 17 small orders
SELECT sum(l_extendedprice) / 7 AS avg_yearly
FROM part, lineitem
WHERE l_partkey = p_partkey AND p_brand = 'Brand#23' AND p_container = 'MED BOX'
    AND l_quantity < (SELECT 0.2 * avg(l_quantity) FROM lineitem WHERE l_partkey = p_partkey);

-- 18 large orders
SELECT c_name, c_custkey, o_orderkey, o_orderdate::DATE AS order_date, o_totalprice,
    sum(l_quantity) AS quantity
FROM customer, orders, lineitem
WHERE o_custkey = c_custkey AND l_orderkey = o_orderkey
    AND o_orderkey IN (
        SELECT l_orderkey FROM lineitem GROUP BY l_orderkey HAVING sum(l_quantity) > 300
    )
GROUP BY c_name, c_custkey, o_orderkey, order_date, o_totalprice
ORDER BY o_totalprice DESC, order_date, o_orderkey
LIMIT 100;

-- 19 discounted revenue
-- As in the specification, each branch repeats the join's condition, and 'AIR REG' matches nothing.
SELECT sum(l_extendedprice * (1 - l_discount)) AS revenue
FROM lineitem, part
WHERE (
    p_partkey = l_partkey AND p_brand = 'Brand#12' AND p_size BETWEEN 1 AND 5
    AND p_container IN ('SM CASE', 'SM BOX', 'SM PACK', 'SM PKG')
    AND l_quantity BETWEEN 1 AND 11
    AND l_shipmode IN ('AIR', 'AIR REG') AND l_shipinstruct = 'DELIVER IN PERSON'
) OR (
    p_partkey = l_partkey AND p_brand = 'Brand#23' AND p_size BETWEEN 1 AND 10
    AND p_container IN ('MED BAG', 'MED BOX', 'MED PKG', 'MED PACK')
    AND l_quantity BETWEEN 10 AND 20
    AND l_shipmode IN ('AIR', 'AIR REG') AND l_shipinstruct = 'DELIVER IN PERSON'
) OR (
    p_partkey = l_partkey AND p_brand = 'Brand#34' AND p_size BETWEEN 1 AND 15
    AND p_container IN ('LG CASE', 'LG BOX', 'LG PACK', 'LG PKG')
    AND l_quantity BETWEEN 20 AND 30
    AND l_shipmode IN ('AIR', 'AIR REG') AND l_shipinstruct = 'DELIVER IN PERSON'
);

-- 20 excess stock
SELECT s_name, s_address
FROM supplier, nation
WHERE n_nationkey = s_nationkey AND n_name = 'CANADA'
    AND s_suppkey IN (
        SELECT ps_suppkey
        FROM partsupp
        WHERE ps_partkey IN (SELECT p_partkey FROM part WHERE p_name LIKE 'forest%')
            AND ps_availqty > (
                SELECT 0.5 * sum(l_quantity)
                FROM lineitem
                WHERE l_partkey = ps_partkey AND l_suppkey = ps_suppkey
                    AND l_shipdate::DATE >= DATE '1994-01-01'
                    AND l_shipdate::DATE < DATE '1994-01-01' + INTERVAL 1 YEAR
            )
    )
ORDER BY s_name;

-- 21 suppliers who kept orders waiting
SELECT s_name, count(*) AS waits
FROM supplier, lineitem AS late, orders, nation
WHERE late.l_suppkey = s_suppkey AND o_orderkey = late.l_orderkey AND n_nationkey = s_nationkey
    AND n_name = 'SAUDI ARABIA' AND o_orderstatus = 'F'
    AND late.l_receiptdate::DATE > late.l_commitdate::DATE
    AND EXISTS (
        SELECT 1 FROM lineitem AS other
        WHERE other.l_orderkey = late.l_orderkey AND other.l_suppkey <> late.l_suppkey
    )
    AND NOT EXISTS (
        SELECT 1 FROM lineitem AS other
        WHERE other.l_orderkey = late.l_orderkey AND other.l_suppkey <> late.l_suppkey
            AND other.l_receiptdate::DATE > other.l_commitdate::DATE
    )
GROUP BY s_name
ORDER BY waits DESC, s_name
LIMIT 100;

-- 22 customers with no orders
SELECT substring(c_phone, 1, 2) AS country_code, count(*) AS customers, sum(c_acctbal) AS balance
FROM customer
WHERE substring(c_phone, 1, 2) IN ('13', '31', '23', '29', '30', '18', '17')
    AND c_acctbal > (
        SELECT avg(c_acctbal)
        FROM customer
        WHERE c_acctbal > 0
            AND substring(c_phone, 1, 2) IN ('13', '31', '23', '29', '30', '18', '17')
    )
    AND NOT EXISTS (SELECT 1 FROM orders WHERE o_custkey = c_custkey)
GROUP BY country_code
ORDER BY country_code;
