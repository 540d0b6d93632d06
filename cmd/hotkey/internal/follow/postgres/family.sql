-- The table $1.$2, all that is part of it, and the partitioned tables that it is
-- part of, each with its place in the publication $3. It reads only the catalog,
-- and locks no table: a migration cannot hold it up, nor it a migration.
WITH RECURSIVE
mapped AS (
	SELECT c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
	WHERE c.relname = $2::text::name AND CASE WHEN $1::text = '' THEN pg_table_is_visible(c.oid) ELSE n.nspname = $1::text::name END
),
below AS (
	SELECT oid FROM mapped
	UNION SELECT inhrelid FROM pg_inherits JOIN below ON inhparent = below.oid
),
above AS (
	SELECT oid FROM mapped
	UNION SELECT inhparent FROM pg_inherits JOIN above ON inhrelid = above.oid JOIN pg_class c ON c.oid = inhrelid AND c.relispartition
)
SELECT
	c.oid,
	format('%I.%I', n.nspname, c.relname) AS name,
	c.oid IN (TABLE mapped) AS mapped,
	c.oid IN (TABLE below) AS inside,
	CASE WHEN c.relispartition THEN inherits.parent ELSE 0 END AS parent,
	c.relkind::text AS kind,
	c.relpersistence = 'p' AS logged,
	attributes.columns,
	attributes.generated,
	attributes.identity,
	entry.oid IS NOT NULL OR schema_entry.oid IS NOT NULL AS listed,
	entry.prqual IS NOT NULL AS filtered,
	attributes.column_list,
	ARRAY(
		SELECT quote_ident(pubname) FROM pg_publication other JOIN pg_publication_rel r ON r.prpubid = other.oid
		WHERE r.prrelid = c.oid AND r.prattrs IS NOT NULL AND (pubupdate OR pubdelete) AND pubname <> $3::text::name ORDER BY 1
	) AS other_lists,
	-- A row of the catalog has a new xmin after every change, even one that was undone since.
	md5(concat_ws('/', c.oid, c.xmin, c.relfilenode, inherits.version, entry.xmin, schema_entry.xmin, attributes.version, attributes.identity)) AS version
FROM pg_class c
JOIN pg_namespace n ON n.oid = c.relnamespace
LEFT JOIN pg_publication p ON p.pubname = $3::text::name
LEFT JOIN pg_publication_rel entry ON entry.prpubid = p.oid AND entry.prrelid = c.oid
LEFT JOIN pg_publication_namespace schema_entry ON schema_entry.pnpubid = p.oid AND schema_entry.pnnspid = n.oid
LEFT JOIN pg_index i ON i.indrelid = c.oid AND i.indisvalid AND i.indimmediate
	AND CASE c.relreplident WHEN 'd' THEN i.indisprimary WHEN 'i' THEN i.indisreplident ELSE false END,
LATERAL (
	SELECT min(inhparent) AS parent, string_agg(xmin::text, ',' ORDER BY inhseqno) AS version FROM pg_inherits WHERE inhrelid = c.oid
) inherits,
LATERAL (
	SELECT
		array_agg(attname::text ORDER BY attnum) AS columns,
		array_agg(attname::text) FILTER (WHERE attgenerated <> '') AS generated,
		array_agg(attname::text ORDER BY attnum) FILTER (WHERE c.relreplident = 'f' OR attnum = ANY (i.indkey[0:i.indnkeyatts - 1])) AS identity,
		array_agg(attname::text) FILTER (WHERE attnum = ANY (entry.prattrs)) AS column_list,
		string_agg(concat(a.xmin, CASE WHEN atttypid >= 16384 THEN ( -- no built-in type is an enum, and most columns are spared the search
			SELECT string_agg(e.xmin::text, ' ' ORDER BY e.oid) FROM pg_enum e WHERE enumtypid = atttypid
		) END), ',' ORDER BY attnum) AS version
	FROM pg_attribute a WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped
) attributes
WHERE c.oid = ANY (ARRAY(TABLE below UNION TABLE above))
ORDER BY c.oid
