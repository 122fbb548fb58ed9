package store

// A querier runs queries whose placeholders are question marks.
type querier interface {
	// each calls scan for every row of a query.
	each(text string, args []any, scan func(row) error) error
}

// A runner runs the statements of a transaction.
type runner interface {
	querier
	exec(w write) error
	// eachLater is each, but scan may be called as late as with the next query.
	eachLater(text string, args []any, scan func(row) error) error
}

// row is one row of a query's result.
type row interface {
	Scan(targets ...any) error
	// texts spells every column. NULL is the empty text.
	texts(into []string) error
}

// A write is a statement that returns no rows. The database may get it as late as with the next
// query or the commit. If it fails then, so does the transaction.
type write struct {
	text string
	args []any
	// atOnce is set if the caller needs the outcome.
	atOnce bool
	// id, if set, gets the id of the new row.
	id *int64
	// explain, if set, rewords a failure.
	explain func(error) error
}

func (w *write) explained(err error) error {
	if err == nil || w.explain == nil {
		return err
	}
	return w.explain(err)
}

func (tx *Tx) exec(text string, args ...any) error {
	return tx.submit(write{text: text, args: args})
}

func (tx *Tx) submit(w write) error {
	w.atOnce = w.atOnce || tx.savepoints > 0
	return tx.writer.exec(w)
}

// values returns the only column of a query's rows.
func values[V any](r Reader, text string, args ...any) ([]V, error) {
	var all []V
	err := r.each(text, args, func(next row) error {
		var v V
		err := next.Scan(&v)
		all = append(all, v)
		return err
	})
	return all, err
}

// value returns the first of values, or the zero V if there are none.
func value[V any](r Reader, text string, args ...any) (v V, err error) {
	all, err := values[V](r, text, args...)
	if err == nil && len(all) > 0 {
		v = all[0]
	}
	return v, err
}
