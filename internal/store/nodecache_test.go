package store

import (
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"pgregory.net/rapid"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
)

func cached(t *testing.T) *fixture {
	f := &fixture{T: t}
	f.open(Options{Dir: t.TempDir(), Host: "here"})
	t.Cleanup(func() { _ = f.Close() })
	return f
}

func TestTheCacheAlwaysAgreesWithTheDatabase(t *testing.T) {
	f, names, refused := cached(t), []string{"a", "b", "c"}, errors.New("refused")
	agree := func(t *rapid.T, r Reader) {
		for _, name := range names {
			got, err := Nodes.Get(r, name)
			want, wantErr := Nodes.read(r, "name", name)
			if !reflect.DeepEqual(got, want) || model.KindOf(err) != model.KindOf(wantErr) {
				t.Errorf("%s is %+v (%v), but stored as %+v (%v)", name, got, err, want, wantErr)
			}
			if got != nil && len(got.Traits) > 0 {
				got.Traits[0], *got.AutomatedClean = "SCRIBBLED", false
			}
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		type edit struct{ verb, name, other string }
		edits := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) edit {
			name := rapid.SampledFrom(names)
			return edit{rapid.SampledFrom([]string{"create", "rename", "delete"}).Draw(t, "verb"), name.Draw(t, "name"), name.Draw(t, "other")}
		}), 1, 4).Draw(t, "edits")
		rollBack := rapid.Bool().Draw(t, "roll back")
		err := f.Write(f.Context(), func(tx *Tx) error {
			for _, e := range edits {
				_ = tx.Attempt(func(tx *Tx) error { // Many edits conflict, which is a part of the test.
					n, err := Nodes.Get(tx.Reader, e.name)
					switch {
					case e.verb == "create":
						return Nodes.Insert(tx, &model.Node{Name: e.name, Driver: "fake", State: lifecycle.Enroll, Traits: []string{"CUSTOM_A"}, AutomatedClean: new(true)})
					case err != nil:
						return err
					case e.verb == "delete":
						return Nodes.Delete(tx, n)
					}
					renamed := *n
					renamed.Name = e.other
					return Nodes.Update(tx, n, &renamed)
				})
				agree(t, tx.Glance())
				agree(t, f.Read(f.Context()))
			}
			if rollBack {
				return refused
			}
			return nil
		})
		if (err != nil) != rollBack {
			t.Fatal(err)
		}
		agree(t, f.Read(f.Context()))
		agree(t, f.Read(f.Context()))
	})
}

func TestNoReadIsOlderThanAnAcknowledgedWrite(t *testing.T) {
	f, n := cached(t), &model.Node{Name: "a", Description: "0", Driver: "fake", State: lifecycle.Enroll}
	f.must(f.Write(t.Context(), func(tx *Tx) error { return Nodes.Insert(tx, n) }))
	const writes = 300
	var acknowledged atomic.Int64
	var readers sync.WaitGroup
	for _, ident := range []string{n.Name, n.UUID, n.Name} {
		readers.Go(func() {
			for least := int64(0); least < writes; least = acknowledged.Load() {
				got, err := Nodes.Get(f.Read(t.Context()), ident)
				if err != nil {
					t.Error(err)
					return
				}
				if seen, _ := strconv.ParseInt(got.Description, 10, 64); seen < least {
					t.Errorf("read %d after %d was acknowledged", seen, least)
					return
				}
			}
		})
	}
	for i := int64(1); i <= writes; i++ {
		if err := f.Write(t.Context(), func(tx *Tx) error {
			_, err := Nodes.Change(tx, n.UUID, func(n *model.Node) error {
				n.Description = strconv.FormatInt(i, 10)
				return nil
			})
			return err
		}); err != nil {
			t.Error(err)
		}
		acknowledged.Store(i)
	}
	readers.Wait()
}

func TestAReadThatAWriteOvertookIsNotKept(t *testing.T) {
	c, n := newNodeCache(), &model.Node{Record: model.Record{UUID: "u"}}
	_, _ = c.fetch(Reader{}, "uuid", n.UUID, func() (*model.Node, error) {
		c.beginWrite(n.UUID)
		c.endWrites([]string{n.UUID})
		return n, nil
	})
	if len(c.byUUID) != 0 {
		t.Error("the cache kept it")
	}
}

func TestTheCacheIsBounded(t *testing.T) {
	c, extra := newNodeCache(), model.Object(strings.Repeat(" ", 10_000))
	for i := range 2000 {
		c.keep(&model.Node{Record: model.Record{UUID: fmt.Sprint("u", i)}, Name: fmt.Sprint("n", i), Extra: extra}, 0)
	}
	if held := len(c.byUUID); held*len(extra) > cacheBytes || held < 500 || len(c.byName) != held {
		t.Errorf("it holds %d nodes under %d names", held, len(c.byName))
	}
}
