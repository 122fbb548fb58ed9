// Package kmod finds and loads the kernel modules that a machine's devices need.
package kmod

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// Index is what depmod knows of a kernel's modules.
type Index struct {
	modules map[string]*Module
	aliases []alias
}

// Module is one loadable module.
type Module struct {
	Name string
	// File is relative to the module folder.
	File string
	// Needs are the names of the modules whose symbols it uses.
	Needs []string
	// Before and After are names or aliases that should load around it.
	Before, After []string
}

type alias struct {
	// prefix is the pattern up to its first wildcard; it rules out most cheaply.
	prefix, pattern, module string
}

// The files of an index.
const (
	depFile     = "modules.dep"
	aliasFile   = "modules.alias"
	softdepFile = "modules.softdep"
)

// ReadIndex reads the index in a folder such as /lib/modules/VERSION.
func ReadIndex(dir string) (*Index, error) {
	var texts []string
	for _, name := range []string{depFile, aliasFile, softdepFile} {
		data, err := os.ReadFile(filepath.Join(dir, name))
		if err != nil {
			return nil, fmt.Errorf("read the module index: %w", err)
		}
		texts = append(texts, string(data))
	}
	return parseIndex(texts[0], texts[1], texts[2]), nil
}

func parseIndex(deps, aliases, softdeps string) *Index {
	x := &Index{modules: map[string]*Module{}}
	for line := range strings.Lines(deps) {
		if file, needs, ok := strings.Cut(line, ":"); ok {
			m := &Module{Name: nameOf(file), File: file}
			for need := range strings.FieldsSeq(needs) {
				m.Needs = append(m.Needs, nameOf(need))
			}
			x.modules[m.Name] = m
		}
	}
	for line := range strings.Lines(aliases) {
		rest, ok := strings.CutPrefix(line, "alias ")
		pattern, module, _ := strings.Cut(strings.TrimSpace(rest), " ")
		if ok && x.modules[module] != nil {
			prefix := pattern
			if i := strings.IndexAny(pattern, "*?["); i >= 0 {
				prefix = pattern[:i]
			}
			x.aliases = append(x.aliases, alias{normal(prefix), pattern, module})
		}
	}
	for line := range strings.Lines(softdeps) {
		words := strings.Fields(line)
		if len(words) < 3 || words[0] != "softdep" || x.modules[normal(words[1])] == nil {
			continue
		}
		m := x.modules[normal(words[1])]
		list := &m.Before
		for _, word := range words[2:] {
			switch word {
			case "pre:":
				list = &m.Before
			case "post:":
				list = &m.After
			default:
				*list = append(*list, word)
			}
		}
	}
	return x
}

func nameOf(file string) string {
	name, _, _ := strings.Cut(path.Base(file), ".ko")
	return normal(name)
}

// normal makes "-" and "_" alike, as they are in module names.
func normal(name string) string { return strings.ReplaceAll(name, "-", "_") }

// Resolve returns the modules that answer to a name or to a device's alias.
func (x *Index) Resolve(name string) (found []*Module) {
	plain := normal(name)
	if m := x.modules[plain]; m != nil {
		return []*Module{m}
	}
	for _, a := range x.aliases {
		if !strings.HasPrefix(plain, a.prefix) || slices.Contains(found, x.modules[a.module]) {
			continue
		}
		// A slash is an ordinary character in an alias, but not to path.Match.
		matched, _ := path.Match(strings.ReplaceAll(a.pattern, "/", "|"), strings.ReplaceAll(name, "/", "|"))
		if matched || plain == normal(a.pattern) {
			found = append(found, x.modules[a.module])
		}
	}
	return found
}

// Order lists the modules with all that they need, each after its needs.
func (x *Index) Order(wanted []*Module) (order []*Module) {
	seen := map[*Module]bool{}
	var visit func(m *Module)
	visitAll := func(names []string) {
		for _, name := range names {
			for _, m := range x.Resolve(name) {
				visit(m)
			}
		}
	}
	visit = func(m *Module) {
		if seen[m] {
			return
		}
		seen[m] = true
		visitAll(m.Needs)
		visitAll(m.Before)
		order = append(order, m)
		visitAll(m.After)
	}
	for _, m := range wanted {
		visit(m)
	}
	return order
}

// Select returns the modules whose file keep accepts, by name.
func (x *Index) Select(keep func(file string) bool) (found []*Module) {
	for _, m := range x.modules {
		if keep(m.File) {
			found = append(found, m)
		}
	}
	slices.SortFunc(found, func(a, b *Module) int { return strings.Compare(a.Name, b.Name) })
	return found
}

// PackedFile is the module's file in the ramdisk.
func (m *Module) PackedFile() string { return m.Name + ".ko.zst" }

// PackedIndex returns the index files, by name, for a folder that holds the
// PackedFile of each of these modules.
func (x *Index) PackedIndex(modules []*Module) map[string]string {
	var deps, aliases, softdeps strings.Builder
	kept := map[string]bool{}
	for _, m := range modules {
		kept[m.Name] = true
		deps.WriteString(m.PackedFile() + ":")
		for _, need := range m.Needs {
			deps.WriteString(" " + (&Module{Name: need}).PackedFile())
		}
		deps.WriteString("\n")
		if len(m.Before)+len(m.After) > 0 {
			fmt.Fprintf(&softdeps, "softdep %s pre: %s post: %s\n", m.Name, strings.Join(m.Before, " "), strings.Join(m.After, " "))
		}
	}
	for _, a := range x.aliases {
		if kept[a.module] {
			fmt.Fprintf(&aliases, "alias %s %s\n", a.pattern, a.module)
		}
	}
	return map[string]string{depFile: deps.String(), aliasFile: aliases.String(), softdepFile: softdeps.String()}
}
