package postgres

import (
	"context"
	_ "embed"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/hotkey/hotkey/cmd/hotkey/internal/follow"
)

//go:embed family.sql
var familyQuery string

// catalog is what the database says of the publication and the mapped tables.
type catalog struct {
	publication publication
	tables      []table
}

type publication struct {
	quoted                     string // its name, for SQL
	exists, allTables, viaRoot bool
	omits                      []string // operations
	version                    string
}

// table is a mapped table.
type table struct {
	name   follow.Table
	maps   []*follow.Map
	family []member // empty if there is no such table
}

// member is a row of family.sql.
type member struct {
	OID            uint32
	Name           string // qualified, and quoted for SQL
	Mapped, Inside bool   // it is the table itself; it is that or a part of it
	Parent         uint32 // of a partition
	Kind           string
	Logged         bool

	Columns, Generated, Identity []string

	Listed, Filtered bool // in the publication, by its name or its schema; with a row filter
	ColumnList       []string
	OtherLists       []string // other publications that have a column list for it
	Version          string
}

// The kinds of relation that can be followed.
const (
	ordinary    = "r"
	partitioned = "p"
)

func readCatalog(ctx context.Context, conn *pgx.Conn, name string, maps []*follow.Map) (c catalog, err error) {
	p := &c.publication
	err = conn.QueryRow(ctx, `
		SELECT quote_ident(wanted), oid IS NOT NULL, puballtables IS TRUE, pubviaroot IS TRUE, concat(oid, '/', p.xmin), array_remove(ARRAY[
			CASE WHEN NOT pubinsert THEN 'insert' END, CASE WHEN NOT pubupdate THEN 'update' END,
			CASE WHEN NOT pubdelete THEN 'delete' END, CASE WHEN NOT pubtruncate THEN 'truncate' END], NULL)
		FROM CAST($1::text AS name) wanted LEFT JOIN pg_publication p ON pubname = wanted`,
		name).Scan(&p.quoted, &p.exists, &p.allTables, &p.viaRoot, &p.version, &p.omits)
	if err != nil {
		return c, err
	}
	for _, m := range maps {
		if i := slices.IndexFunc(c.tables, func(t table) bool { return t.name == m.Table }); i >= 0 {
			c.tables[i].maps = append(c.tables[i].maps, m)
			continue
		}
		rows, _ := conn.Query(ctx, familyQuery, m.Table.Schema, m.Table.Name, name)
		family, err := pgx.CollectRows(rows, pgx.RowToStructByName[member])
		if err != nil {
			return c, err
		}
		c.tables = append(c.tables, table{m.Table, []*follow.Map{m}, family})
	}
	return c, nil
}

// mapsByRelation has whole families, since a change may come under the name of
// its partition or of any table above that.
func (c catalog) mapsByRelation() mapsByRelation {
	all := mapsByRelation{}
	for _, t := range c.tables {
		for _, m := range t.family {
			all[m.OID] = append(all[m.OID], t.maps...)
		}
	}
	return all
}

// alteredSince returns the maps whose rows may have changed with no word in the stream.
func (c catalog) alteredSince(before catalog) (altered []*follow.Map) {
	for i, old := range before.tables {
		same := slices.EqualFunc(old.family, c.tables[i].family, func(a, b member) bool { return a.Version == b.Version })
		if !same || before.publication.version != c.publication.version {
			altered = append(altered, old.maps...)
		}
	}
	return altered
}

// covers reports whether the stream has all that a map needs.
func (c catalog) covers(m *follow.Map) bool {
	t := c.tables[slices.IndexFunc(c.tables, func(t table) bool { return t.name == m.Table })]
	t.maps = []*follow.Map{m}
	return len(catalog{c.publication, []table{t}}.problems()) == 0
}
