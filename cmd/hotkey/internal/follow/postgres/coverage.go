package postgres

import (
	"fmt"
	"slices"
	"strings"
)

// problems returns all that keeps a change of a mapped table from the stream, in the order in which to mend it.
func (c catalog) problems() (problems Problems) {
	p := c.publication
	var tables []string
	for _, t := range c.tables {
		if self, ok := t.checkColumns(&problems); ok {
			t.checkFamily(&problems, p, self)
			tables = append(tables, self.Name)
		}
	}
	if slices.Sort(tables); !p.exists && len(tables) > 0 {
		problems.add(onPublication, fmt.Sprintf("CREATE PUBLICATION %s FOR TABLE %s;", p.quoted, strings.Join(slices.Compact(tables), ", ")),
			"There is no publication %s.", p.quoted)
	}
	if len(p.omits) > 0 {
		problems.add(onPublication, fmt.Sprintf("ALTER PUBLICATION %s SET (publish = 'insert, update, delete, truncate');", p.quoted),
			"The publication %s leaves out %s. If others read it, give the follower one of its own instead.", p.quoted, strings.Join(p.omits, ", "))
	}
	slices.SortStableFunc(problems, func(a, b Problem) int { return int(a.step - b.step) })
	return problems
}

// columns returns those that the table's maps use.
func (t table) columns() (columns []string) {
	for _, m := range t.maps {
		columns = append(columns, m.Columns()...)
	}
	slices.Sort(columns)
	return slices.Compact(columns)
}

// checkColumns returns the table itself, if it is one.
func (t table) checkColumns(problems *Problems) (self member, ok bool) {
	i := slices.IndexFunc(t.family, func(m member) bool { return m.Mapped })
	if i < 0 {
		place := "on the search path"
		if t.name.Schema != "" {
			place = "in the schema " + quote(t.name.Schema)
		}
		problems.add(onTable, "", "There is no table %s %s. Is this the right database? A name with capitals needs double quotes.", quote(t.name.Name), place)
		return self, false
	}
	if self = t.family[i]; self.Kind != ordinary && self.Kind != partitioned {
		problems.add(onTable, "", "%s is not a table. For a view, map the tables that it reads.", self.Name)
		return self, false
	}
	for _, column := range t.columns() {
		if !slices.Contains(self.Columns, column) {
			problems.add(onTable, "", "%s has no column %s. It has %s.", self.Name, quote(column), quoteAll(self.Columns))
		} else if slices.Contains(self.Generated, column) {
			problems.add(onTable, "", "The column %s of %s is generated, so the stream lacks it. Map the columns that it is made of.", quote(column), self.Name)
		}
	}
	return self, true
}

func (t table) checkFamily(problems *Problems, p publication, self member) {
	columns := without(without(t.columns(), self.Generated), without(t.columns(), self.Columns))
	members := map[uint32]member{}
	for _, m := range t.family {
		members[m.OID] = m
	}
	// line returns a member and the partitioned tables above it.
	line := func(m member) (line []member) {
		for known := true; known; m, known = members[m.Parent] {
			line = append(line, m)
		}
		return line
	}
	published := func(m member) bool {
		return p.allTables || slices.ContainsFunc(line(m), func(m member) bool { return m.Listed })
	}
	for _, m := range t.family {
		// The identity of a partitioned table counts where changes come under its name.
		if m.Kind == ordinary || p.viaRoot && m.Kind == partitioned && published(m) {
			if !m.checkIdentity(problems, columns, line(m)) {
				for _, above := range line(m) {
					above.checkEntry(problems, p, nil, true)
				}
			}
		}
		m.checkEntry(problems, p, columns, false)
		switch {
		case m.Kind != ordinary && m.Kind != partitioned:
			problems.add(onTable, "", "%s, a part of %s, is a foreign table, whose changes are not in the WAL.", m.Name, self.Name)
		case m.Kind == ordinary && !m.Logged:
			problems.add(onTable, "ALTER TABLE "+m.Name+" SET LOGGED;", "%s is unlogged, so its changes are not in the WAL.", m.Name)
		}
		// A partition comes with its parent. A child by inheritance has to be listed itself.
		if p.exists && (m.Mapped || m.Inside && m.Parent == 0) && !published(m) {
			problems.add(onPublication, fmt.Sprintf("ALTER PUBLICATION %s ADD TABLE ONLY %s;", p.quoted, m.Name), "The publication %s lacks %s.", p.quoted, m.Name)
		}
	}
}

// checkIdentity takes the member's line too, since a column list anywhere in that rules out a full identity.
func (m member) checkIdentity(problems *Problems, columns []string, line []member) (ok bool) {
	var what string
	if lacking := without(columns, m.Identity); len(m.Identity) == 0 {
		what = m.Name + " has no replica identity, such as a primary key, so it takes no update or delete once it is published."
	} else if len(lacking) > 0 {
		what = fmt.Sprintf("The replica identity of %s lacks %s, so an update or a delete would not give the old key.", m.Name, quoteAll(lacking))
	} else {
		return true
	}
	if i := slices.IndexFunc(line, func(m member) bool { return len(m.OtherLists) > 0 }); i >= 0 {
		problems.add(onTable, "", "%s With FULL it would take no update, for its column list in the publication %s. "+
			"Give it REPLICA IDENTITY USING INDEX, of columns that the list has.", what, line[i].OtherLists[0])
	} else {
		problems.add(onTable, "ALTER TABLE "+m.Name+" REPLICA IDENTITY FULL;", "%s", what)
	}
	return false
}

// checkEntry checks the row filter and the column list. A full replica identity allows no list.
func (m member) checkEntry(problems *Problems, p publication, columns []string, fullIdentity bool) {
	mend := fmt.Sprintf("BEGIN; ALTER PUBLICATION %[1]s DROP TABLE ONLY %[2]s; ALTER PUBLICATION %[1]s ADD TABLE ONLY %[2]s; COMMIT;", p.quoted, m.Name)
	if m.Filtered {
		problems.add(onEntry, mend, "The publication %s has a row filter for %s, which hides changes.", p.quoted, m.Name)
	} else if m.ColumnList != nil && (fullIdentity || len(without(columns, m.ColumnList)) > 0) {
		problems.add(onEntry, mend, "The publication %s has a column list for %s, which leaves out what the maps need.", p.quoted, m.Name)
	}
}

func without(names, others []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(others, name) })
}
