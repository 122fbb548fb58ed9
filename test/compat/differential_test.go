//go:build peers

package compat

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/uuid"
)

// ironicVersion is the newest version of the Ironic that scripts/peers installs.
const ironicVersion = 96

// difference is one way in which the replies to a named request differ.
type difference struct{ request, what string }

type comparison struct {
	t             *testing.T
	ironic, ingot endpoint
	versions      map[difference][]int
	examples      map[difference]string
	sent          int
}

func TestDifferential(t *testing.T) {
	ingot, _ := startIngot(t, "[DEFAULT]\nhost = localhost\n")
	c := &comparison{t: t, ironic: startIronic(t), ingot: ingot, versions: map[difference][]int{}, examples: map[difference]string{}}
	c.play("fixtures.txt", ironicVersion)
	for version := 1; version <= ironicVersion; version++ {
		c.play("every-version.txt", version)
	}
	c.play("rules.txt", ironicVersion)
	t.Logf("compared %d pairs of replies", c.sent)

	listed := listedDifferences(t)
	byName := func(a, b difference) int { return strings.Compare(a.request+" "+a.what, b.request+" "+b.what) }
	for _, d := range slices.SortedFunc(maps.Keys(c.versions), byName) {
		if seen := ranges(c.versions[d]); seen != listed[d] {
			t.Errorf("docs/compatibility.md lacks the row\n| `%s` | %s | `%s` | why |\n%s", d.request, seen, d.what, c.examples[d])
		}
		delete(listed, d)
	}
	for d := range listed {
		t.Errorf("docs/compatibility.md lists a difference that does not occur: %s: %s", d.request, d.what)
	}
}

var placeholder = regexp.MustCompile(`\$[A-Z]+`)

// play sends each request of a script to both servers.
func (c *comparison) play(script string, version int) {
	text, err := os.ReadFile("testdata/" + script)
	if err != nil {
		c.t.Fatal(err)
	}
	for line := range strings.Lines(string(text)) {
		line = placeholder.ReplaceAllStringFunc(line, func(name string) string {
			return uuid.NewHash(sha256.New(), uuid.Nil, []byte(name), 4).String()
		})
		words := strings.Fields(line)
		switch {
		case len(words) == 0 || words[0] == "#":
		case words[0] == "await":
			c.ironic.await(words[1], words[2], strings.Join(words[3:], " "))
			c.ingot.await(words[1], words[2], strings.Join(words[3:], " "))
		default:
			c.compare(words[0], version, words[1]+" "+words[2], strings.Join(words[3:], " "))
		}
	}
}

func (c *comparison) compare(name string, version int, request, body string) {
	c.sent++
	theirs, ours := c.ironic.send(version, request, body), c.ingot.send(version, request, body)
	if strings.HasSuffix(name, "-fixture") && (theirs.status != 201 || ours.status != 201) {
		c.t.Fatalf("%s:\nIronic: %d %s\nIngot: %d %s", name, theirs.status, theirs.body, ours.status, ours.body)
	}
	for _, what := range differences(theirs, ours) {
		d := difference{name, what}
		c.versions[d] = append(c.versions[d], version)
		c.examples[d] = fmt.Sprintf("Ironic: %.300s\nIngot: %.300s", theirs.body, ours.body)
	}
}

// ranges writes versions as "1.1-1.4, 1.9".
func ranges(versions []int) string {
	versions = slices.Compact(slices.Sorted(slices.Values(versions)))
	var parts []string
	for i := 0; i < len(versions); i++ {
		first := i
		for i+1 < len(versions) && versions[i+1] == versions[i]+1 {
			i++
		}
		part := "1." + strconv.Itoa(versions[first])
		if i > first {
			part += "-1." + strconv.Itoa(versions[i])
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, ", ")
}

// listedDifferences reads the versions of each difference from the docs. A row
// stands for each of its requests with each of its differences.
func listedDifferences(t *testing.T) map[difference]string {
	page, err := os.ReadFile("../../docs/compatibility.md")
	if err != nil {
		t.Fatal(err)
	}
	_, section, _ := strings.Cut(string(page), "\n## Measured differences\n")
	section, _, _ = strings.Cut(section, "\n## ")
	quoted, listed := regexp.MustCompile("`([^`]+)`"), map[difference]string{}
	for line := range strings.Lines(section) {
		if !strings.HasPrefix(line, "| `") {
			continue
		}
		cells := strings.Split(line, "|")
		if len(cells) != 6 || strings.TrimSpace(cells[4]) == "" {
			t.Fatalf("a row needs requests, versions, differences and a reason: %s", line)
		}
		for _, request := range quoted.FindAllStringSubmatch(cells[1], -1) {
			for _, what := range quoted.FindAllStringSubmatch(cells[3], -1) {
				listed[difference{request[1], what[1]}] = strings.TrimSpace(cells[2])
			}
		}
	}
	return listed
}
