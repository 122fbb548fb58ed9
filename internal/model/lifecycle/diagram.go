package lifecycle

import (
	"fmt"
	"strings"
)

// Diagram draws the transition table in Mermaid's notation.
func Diagram() string {
	var b strings.Builder
	id := strings.NewReplacer(" ", "_", "-", "_")
	drawn := map[string]bool{}
	edge := func(from, to State, label string) {
		line := fmt.Sprintf("    %s --> %s: %s\n", id.Replace(string(from)), id.Replace(string(to)), label)
		if from != "" && to != "" && !drawn[line] {
			drawn[line] = true
			b.WriteString(line)
		}
	}
	b.WriteString("stateDiagram-v2\n")
	for _, s := range States() {
		if name := id.Replace(string(s)); name != string(s) {
			fmt.Fprintf(&b, "    state %q as %s\n", s, name)
		}
	}
	b.WriteString("    [*] --> enroll\n")
	for _, t := range table {
		first := t.To
		if t.Work != "" {
			first = t.Work.Stages().Running
		}
		for _, from := range t.From {
			edge(from, first, string(t.Verb))
		}
		if t.Work == TearDownWork {
			edge(first, Cleaning, "(done)")
		} else if t.Work != "" {
			edge(first, t.To, "(done)")
		}
	}
	for _, s := range stages {
		edge(s.Running, s.Waiting, "(wait)")
		edge(s.Waiting, s.Running, "(resume)")
		edge(s.Running, s.Held, "(hold)")
		edge(s.Running, s.Failed, "(fail)")
		edge(s.Waiting, s.Failed, "(time-out)")
	}
	return b.String()
}

// Table lists the transitions in Markdown.
func Table() string {
	var b strings.Builder
	b.WriteString("| From | Verb | Through | Ends in | On failure |\n|---|---|---|---|---|\n")
	for _, t := range table {
		s := t.Work.Stages()
		through, failed := []State{s.Running, s.Waiting, s.Held}, []State{s.Failed}
		if t.Work == TearDownWork {
			through, failed = append(through, Cleaning), append(failed, CleanFailed)
		}
		fmt.Fprintf(&b, "| %s | `%s` | %s | %s | %s |\n", list(t.From), t.Verb, list(through), t.To, list(failed))
	}
	return b.String()
}

func list(states []State) string {
	var names []string
	for _, s := range states {
		if s != "" {
			names = append(names, string(s))
		}
	}
	return strings.Join(names, ", ")
}
