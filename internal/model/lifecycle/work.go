package lifecycle

// Work returns the kind of work that shows s while it runs, waits or is held,
// or once it has failed. It is empty for any other state.
func (s State) Work() Work {
	for _, st := range stages {
		if s == st.Running || (s != "" && (s == st.Waiting || s == st.Held)) || (s == st.Failed && s.Failed()) {
			return st.Work
		}
	}
	return ""
}
