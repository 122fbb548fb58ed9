package store

import (
	"strings"
	"testing"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

func TestAFullDatabaseIsUnhealthyUntilAWriteSucceeds(t *testing.T) {
	f := opened(t, "")
	insert := func(tx *Tx) error {
		return Nodes.Insert(tx, &model.Node{Driver: "x", State: lifecycle.Enroll, Description: strings.Repeat("x", 1<<20)})
	}
	f.must(f.CheckHealth(t.Context()))
	f.write(func(tx *Tx) error { return tx.exec("PRAGMA max_page_count = 1") })
	f.equal(Temporary(f.Write(t.Context(), insert)), true)
	f.refused(f.CheckHealth(t.Context()), "full")
	f.write(func(tx *Tx) error { return tx.exec("PRAGMA max_page_count = 100000") })
	f.write(insert)
	f.must(f.CheckHealth(t.Context()))
}
