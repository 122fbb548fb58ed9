package store

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/lifecycle"
	"github.com/ingot-metal/ingot/internal/store/storetest"
)

// fixture is an open store in a test.
type fixture struct {
	*testing.T
	*Store
}

// TestBothDatabases runs one suite on each.
func TestBothDatabases(t *testing.T) {
	postgres := storetest.StartPostgres(t)
	for database, url := range map[string]func(testing.TB) string{"sqlite": func(testing.TB) string { return "" }, "postgres": postgres.NewDatabase} {
		for name, test := range map[string]func(*fixture){
			"every field is kept": everyFieldIsKept, "conflicts": conflicts, "rollback": rollback, "concurrent updates": concurrentUpdates,
			"paging": paging, "filters": filters, "secrets": secrets, "a lost key": lostKey, "a newer schema": newerSchema,
			"due operations": dueOperations, "server leases": serverLeases, "addresses": addresses, "IPv6 addresses": addresses6, "history": history,
			"audit pages": auditPages, "late failures": lateFailures, "a node with its operation": nodeWithItsOperation,
			"many writes keep their order": manyWritesKeepTheirOrder,
		} {
			t.Run(database+"/"+name, func(t *testing.T) {
				f := &fixture{T: t}
				f.open(Options{Dir: t.TempDir(), URL: url(t), Host: "here"})
				t.Cleanup(func() { _ = f.Close() })
				test(f)
			})
		}
	}
}

func (f *fixture) open(opts Options) {
	f.Helper()
	var err error
	f.Store, err = Open(f.Context(), opts)
	f.must(err)
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) equal(got, want any) {
	f.Helper()
	if !reflect.DeepEqual(got, want) {
		f.Fatalf("\n got %+v\nwant %+v", got, want)
	}
}

func (f *fixture) write(fn func(*Tx) error) {
	f.Helper()
	f.must(f.Write(f.Context(), fn))
}

func (f *fixture) read() Reader { return f.Read(f.Context()) }

func (f *fixture) add(n model.Node) *model.Node {
	f.Helper()
	n.Driver, n.State = "fake-hardware", cmp.Or(n.State, lifecycle.Enroll)
	f.write(func(tx *Tx) error { return Nodes.Insert(tx, &n) })
	return &n
}

func (f *fixture) change(ident string, edit func(*model.Node)) (n *model.Node) {
	f.Helper()
	f.write(func(tx *Tx) (err error) {
		n, err = Nodes.Change(tx, ident, func(n *model.Node) error {
			edit(n)
			return nil
		})
		return err
	})
	return n
}

// fill gives every field a value, so that one without a column is noticed.
func fill(v reflect.Value, serial *int) {
	*serial++
	switch value := v.Addr().Interface().(type) {
	case *model.Record:
		return
	case *[]model.Stage: // A stage holds a request, which holds stages.
		*value = []model.Stage{{Work: lifecycle.CleanWork}}
		return
	case *[]*model.Node: // The members of a rollout are not stored.
		return
	case *time.Time:
		*value = time.UnixMicro(int64(*serial)).UTC()
		return
	case *netip.Addr:
		*value = netip.AddrFrom4([4]byte{192, 0, 2, byte(*serial)})
		return
	case *model.Object:
		*value = model.NewObject(map[string]int{"é": *serial})
		return
	}
	switch v.Kind() {
	case reflect.String:
		v.SetString(fmt.Sprint("text ", *serial))
	case reflect.Bool:
		v.SetBool(true)
	case reflect.Int, reflect.Int64:
		v.SetInt(int64(*serial))
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem(), serial)
	case reflect.Struct:
		for _, field := range v.Fields() {
			fill(field, serial)
		}
	case reflect.Map:
		key, member := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		fill(key, serial)
		fill(member, serial)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(key, member)
	case reflect.Slice:
		if v.Type().Elem().Kind() == reflect.Uint8 {
			v.SetBytes([]byte("{}"))
			return
		}
		v.Set(reflect.MakeSlice(v.Type(), 2, 2))
		fallthrough
	default:
		for i := range v.Len() {
			fill(v.Index(i), serial)
		}
	}
}

func roundTrip[T any](f *fixture, table *Table[T], link func(*T)) {
	f.Helper()
	rec := new(T)
	fill(reflect.ValueOf(rec).Elem(), new(int))
	link(rec)
	f.write(func(tx *Tx) error { return table.Insert(tx, rec) })
	stored, err := table.Get(f.read(), strings.ToUpper(table.record(rec).UUID))
	f.must(err)
	f.equal(stored, rec)
}

func everyFieldIsKept(f *fixture) {
	node := f.add(model.Node{}).UUID
	roundTrip(f, Nodes, func(n *model.Node) { n.Parent, n.ChassisUUID, n.AllocationUUID = node, "", "" })
	roundTrip(f, Ports, func(p *model.Port) { p.NodeUUID, p.PortGroupUUID = node, "" })
	roundTrip(f, Operations, func(op *model.Operation) { op.NodeUUID = node })
	roundTrip(f, History, func(e *model.Event) { e.NodeUUID = node })
	roundTrip(f, Runbooks, func(*model.Runbook) {})
	roundTrip(f, DeployTemplates, func(*model.DeployTemplate) {})
	roundTrip(f, Profiles, func(*model.Profile) {})
	roundTrip(f, Deliveries, func(d *model.Delivery) { d.NodeUUID = node })
	var rollout *model.Rollout
	roundTrip(f, Rollouts, func(r *model.Rollout) { rollout = r })
	roundTrip(f, Turns, func(t *model.Turn) { t.RolloutUUID = rollout.UUID })
}

func conflicts(f *fixture) {
	f.add(model.Node{Name: "taken"})
	for _, c := range []struct {
		n    model.Node
		kind model.ErrorKind
		text string
	}{
		{model.Node{Name: "taken"}, model.Conflict, "A node with name taken already exists."},
		{model.Node{Description: "a\x00b"}, model.Invalid, "NUL"},
	} {
		c.n.Driver, c.n.State = "x", lifecycle.Enroll
		err := f.Write(f.Context(), func(tx *Tx) error { return Nodes.Insert(tx, &c.n) })
		if !errors.Is(err, c.kind) || !strings.Contains(err.Error(), c.text) {
			f.Errorf("got %v, want %s", err, c.text)
		}
	}
	for _, ident := range []string{"nobody", "a\x00b", "\xff"} {
		_, err := Nodes.Get(f.read(), ident)
		f.equal(model.KindOf(err), model.NotFound)
	}
}

// rollback checks that those who share a group commit do not share a fate.
func rollback(f *fixture) {
	var writers sync.WaitGroup
	for i := range 60 {
		writers.Go(func() {
			committed := false
			err := f.Write(f.Context(), func(tx *Tx) error {
				tx.AfterCommit(func() { committed = true })
				if err := Nodes.Insert(tx, &model.Node{Driver: fmt.Sprint(i % 3), State: lifecycle.Enroll}); err != nil || i%3 == 0 {
					return err
				} else if i%3 == 1 {
					panic("a bug")
				}
				return errors.New("a change of mind")
			})
			if (err == nil) != (i%3 == 0) || committed != (err == nil) {
				f.Errorf("writer %d: %v, committed: %v", i, err, committed)
			}
		})
	}
	writers.Wait()
	all, _ := Nodes.Count(f.read())
	wanted, _ := Nodes.Count(f.read(), Equal("driver", "0"))
	f.equal([]int{all, wanted}, []int{20, 20})
}

func concurrentUpdates(f *fixture) {
	n := f.add(model.Node{})
	var writers sync.WaitGroup
	for i := range 40 {
		writers.Go(func() { f.change(n.UUID, func(n *model.Node) { n.Extra = n.Extra.With(fmt.Sprint(i), i) }) })
	}
	writers.Wait()
	f.equal(len(f.change(n.UUID, func(*model.Node) {}).Extra.Fields()), 40)
}

func paging(f *fixture) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(values ...string) string { return values[random.IntN(len(values))] }
	var all []*model.Node
	for range 30 {
		all = append(all, f.add(model.Node{
			Owner: pick("", "", "a", "b", "c"), Shard: pick("", "x", "y"), Lessee: pick("", "a"), State: lifecycle.State(pick("active", "enroll")),
		}))
	}
	held := slices.DeleteFunc(slices.Clone(all), func(n *model.Node) bool { return n.Owner != "a" && n.Lessee != "a" })
	for _, key := range []string{"owner", "shard", "provision_state"} {
		pagesInOrder(f, Query{SortKey: key}, all)
		pagesInOrder(f, Query{SortKey: key, Where: []Cond{Any(Equal("owner", "a"), Equal("lessee", "a"))}}, held)
	}
	for _, key := range []string{"extra", "id; DROP TABLE nodes"} {
		_, err := Nodes.List(f.read(), Query{SortKey: key})
		f.equal(model.KindOf(err), model.Invalid)
	}
}

// pagesInOrder reads the nodes both ways, in pages of many sizes.
func pagesInOrder(f *fixture, q Query, nodes []*model.Node) {
	valueOf := func(n *model.Node) string { return Nodes.textOf(n, q.SortKey) }
	want := slices.SortedStableFunc(slices.Values(nodes), func(a, b *model.Node) int { return cmp.Compare(valueOf(a), valueOf(b)) })
	q.Columns = []string{q.SortKey}
	for _, q.Descending = range []bool{false, true} {
		for q.Limit = 1; q.Limit < 8; q.Limit++ {
			at := 0
			for q.After = ""; ; {
				page, err := Nodes.List(f.read(), q)
				if f.must(err); len(page) == 0 {
					break
				}
				for _, n := range page {
					f.equal([]string{n.UUID, valueOf(n), n.Driver}, []string{want[at].UUID, valueOf(want[at]), ""})
					q.After, at = n.UUID, at+1
				}
			}
			f.equal(at, len(want))
		}
		slices.Reverse(want)
	}
}

func filters(f *fixture) {
	f.add(model.Node{Description: "100% Sure?", Retired: true})
	f.add(model.Node{Description: "1000 sure!", Shard: "s"})
	for want, conds := range [][]Cond{
		{Contains("description", "_"), In("shard", "x", "\x00"), Any(), Equal("shard", "\xff")},
		{Contains("description", "0% sure?"), Contains("description", "!"), Flag("retired", true), Equal("shard", ""), In("shard", "s", "t")},
		{Contains("description", "SURE"), Any(Set("shard", true), Flag("retired", true))},
	} {
		for _, cond := range conds {
			if got, err := Nodes.Count(f.read(), cond); err != nil || got != want {
				f.Errorf("%v matches %d, not %d: %v", cond, got, want, err)
			}
		}
	}
}

func secrets(f *fixture) {
	const given = `{"address":"bmc","ipmi_password":"canary-1","nested":[{"api_token":"canary-2","x":1}]}`
	n := f.add(model.Node{DriverInfo: given, InstanceInfo: `{"configdrive":{"user_data":"canary-3"}}`})
	reveal := func(want model.Object) {
		f.Helper()
		got, err := f.read().Reveal(n.UUID, DriverInfo, n.DriverInfo)
		f.must(err)
		f.equal(got, want)
	}
	f.equal(n.DriverInfo+n.InstanceInfo, model.Object(`{"address":"bmc","ipmi_password":"******","nested":[{"api_token":"******","x":1}]}{"configdrive":"******"}`))
	reveal(given)

	// A mask that is written back keeps its secret; a new value replaces it.
	n = f.change(n.UUID, func(n *model.Node) {
		n.DriverInfo = `{"ipmi_password":"canary-4","nested":[{"api_token":"******","x":2}]}`
	})
	reveal(`{"ipmi_password":"canary-4","nested":[{"api_token":"canary-2","x":2}]}`)
	f.write(func(tx *Tx) error {
		op := &model.Operation{NodeUUID: n.UUID, Work: lifecycle.CleanWork, Plan: []model.Step{{Args: `{"password":"canary-5"}`}}}
		return errors.Join(Operations.Insert(tx, op), tx.SetAgentToken(n.UUID, "canary-6"))
	})
	files, _ := filepath.Glob(filepath.Join(f.opts.Dir, "*"))
	for _, file := range files {
		if data, _ := os.ReadFile(file); bytes.Contains(data, []byte("canary")) {
			f.Errorf("%s holds a secret in clear", file)
		}
		if info, err := os.Stat(file); err != nil || info.Mode().Perm() != 0o600 {
			f.Errorf("others can read %s: %v", file, err)
		}
	}

	// A secret that was removed does not come back.
	f.change(n.UUID, func(n *model.Node) { n.DriverInfo, n.Agent.TokenHash = "", "x" })
	n = f.change(n.UUID, func(n *model.Node) { n.DriverInfo, n.Agent.TokenHash = `{"ipmi_password":"******"}`, "" })
	reveal(`{"ipmi_password":"******"}`)
	token, err := f.read().AgentToken(n.UUID)
	f.equal([]any{token, err}, []any{"", nil})
}

// refusal closes the store, and returns why it cannot be opened again.
func (f *fixture) refusal(between func()) string {
	f.Helper()
	f.must(f.Close())
	opts := f.opts
	f.Store = &Store{opts: opts}
	between()
	s, err := Open(f.Context(), opts)
	if err == nil {
		f.Store = s
		return ""
	}
	return err.Error()
}

func lostKey(f *fixture) {
	n := f.add(model.Node{DriverInfo: `{"password":"kept"}`})
	path := filepath.Join(f.opts.Dir, "seal.key")
	key, err := os.ReadFile(path)
	f.must(err)
	if _, err := Open(f.Context(), f.opts); err == nil || !strings.Contains(err.Error(), "another Ingot server") {
		f.Errorf("a second server on the folder: %v", err)
	}
	f.equal(strings.Contains(f.refusal(func() { f.must(os.Remove(path)) }), "seal.key"), true)
	f.equal(strings.Contains(f.refusal(func() { f.must(os.WriteFile(path, bytes.Repeat([]byte("0"), 64), 0o600)) }), "not the key"), true)
	f.equal(f.refusal(func() { f.must(os.WriteFile(path, key, 0o600)) }), "")
	info, err := f.read().Reveal(n.UUID, DriverInfo, n.DriverInfo)
	f.equal([]any{info.Text("password"), err}, []any{"kept", nil})
}

func newerSchema(f *fixture) {
	f.write(func(tx *Tx) error {
		return tx.exec(`INSERT INTO schema_versions (version_id) VALUES (9999)`)
	})
	f.equal(strings.Contains(f.refusal(func() {}), "use a newer Ingot"), true)
}

func dueOperations(f *fixture) {
	now := model.Now()
	start := func(n *model.Node, op model.Operation) string {
		op.NodeUUID, op.Work = n.UUID, lifecycle.CleanWork
		f.write(func(tx *Tx) error { return Operations.Insert(tx, &op) })
		return n.UUID
	}
	late := start(f.add(model.Node{}), model.Operation{WakeAt: now.Add(-time.Second)})
	later := start(f.add(model.Node{}), model.Operation{WakeAt: now.Add(-time.Minute)})
	start(f.add(model.Node{}), model.Operation{WakeAt: now.Add(time.Minute)})
	start(f.add(model.Node{}), model.Operation{Pause: model.PauseHold})
	covered := f.add(model.Node{})
	start(covered, model.Operation{WakeAt: now.Add(-time.Hour)})
	start(covered, model.Operation{Owner: "somebody"})
	due, err := f.read().DueNodes(now, 10)
	f.must(err)
	f.equal(due, []string{later, late})
	next, err := f.read().NextWake()
	f.equal([]any{next.UTC(), err}, []any{now.Add(-time.Minute), nil})
}

func serverLeases(f *fixture) {
	f.write(func(tx *Tx) error {
		return errors.Join(tx.AddServer("live", time.Hour), tx.AddServer("dead", -time.Second), tx.DropExpiredServers())
	})
	for _, lease := range []string{"live", "dead"} {
		op := &model.Operation{NodeUUID: f.add(model.Node{}).UUID, Work: lifecycle.CleanWork, Owner: lease}
		var held bool
		f.write(func(tx *Tx) (err error) {
			held, err = tx.RenewServer(lease, time.Hour)
			return errors.Join(err, Operations.Insert(tx, op))
		})
		orphans, err := Operations.Count(f.read(), Orphaned(), Equal("owner", lease))
		f.equal([]any{held, orphans == 0, err}, []any{lease == "live", lease == "live", nil})
	}
}

func addresses(f *fixture) {
	first, last := netip.MustParseAddr("192.0.2.254"), netip.MustParseAddr("192.0.3.0")
	lease := func(mac string, lifetime time.Duration) (result string) {
		_ = f.Write(f.Context(), func(tx *Tx) error {
			address, err := tx.LeaseAddress(mac, first, last, lifetime)
			result = cmp.Or(string(model.KindOf(err)), address.String())
			return err
		})
		return result
	}
	f.equal([]string{lease("a", time.Hour), lease("b", -time.Hour), lease("c", time.Hour), lease("a", time.Hour), lease("d", time.Hour), lease("b", time.Hour)},
		[]string{"192.0.2.254", "192.0.2.255", "192.0.3.0", "192.0.2.254", "192.0.2.255", "unavailable"})
	f.write(func(tx *Tx) error { return tx.DeclineAddress("a", first, time.Hour) })
	f.equal(lease("a", time.Hour), "unavailable")
}

func history(f *fixture) {
	n, other := f.add(model.Node{}), f.add(model.Node{})
	for _, state := range []lifecycle.State{lifecycle.Verifying, lifecycle.Manageable, lifecycle.Manageable, lifecycle.Cleaning} {
		f.change(n.UUID, func(n *model.Node) { n.State = state })
	}
	f.change(other.UUID, func(n *model.Node) { n.State = lifecycle.Verifying })
	over, err := f.read().NodesWithHistoryOver(2)
	f.equal([]any{over, err}, []any{[]string{n.UUID}, nil})
	f.write(func(tx *Tx) error { return errors.Join(tx.TrimHistory(n.UUID, 2), Nodes.Delete(tx, other)) })
	events, err := History.Where(f.read())
	f.must(err)
	var texts []string
	for _, e := range events {
		texts = append(texts, e.Host+": "+e.Text)
	}
	f.equal(texts, []string{"here: verifying -> manageable", "here: manageable -> cleaning"})
}

func TestABadURLKeepsItsPassword(t *testing.T) {
	for _, url := range []string{"mysql://u:canary@localhost/x", "postgres://u:canary%zz@localhost/x", "postgres://u:canary@/x?host=" + t.TempDir()} {
		if _, err := Open(t.Context(), Options{Dir: t.TempDir(), URL: url}); err == nil || strings.Contains(err.Error(), "canary") {
			t.Errorf("%s: %v", url, err)
		}
	}
}
