package store

import (
	"fmt"
	"sync"
	"testing"
)

func TestTheStatementCacheKeepsWhatIsInUse(t *testing.T) {
	f := opened(t, "")
	reads := f.db.(*sqlite).reads
	var readers sync.WaitGroup
	for range 4 {
		readers.Go(func() {
			for i := range 3 * maxStatements {
				if got, err := value[int](f.read(), fmt.Sprint("SELECT ", i)); got != i || err != nil {
					t.Errorf("statement %d gave %d, %v", i, got, err)
				}
			}
		})
	}
	readers.Wait()
	const newcomer = "SELECT 'new'"
	_, err := value[string](f.read(), newcomer)
	f.must(err)
	f.equal(len(reads.cache), maxStatements)
	if reads.cache[newcomer] == nil {
		t.Error("a full cache takes no new statement")
	}
}
