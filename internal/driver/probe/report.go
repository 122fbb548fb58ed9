package probe

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/ingot-metal/ingot/internal/model"
)

// report is what a probe found.
type report struct {
	BMC struct {
		Vendor   string `json:"vendor"`
		Model    string `json:"model"`
		Firmware string `json:"firmware"`
		Redfish  string `json:"redfish_version"`
	} `json:"bmc"`
	System struct {
		Path         string `json:"path"`
		Manufacturer string `json:"manufacturer"`
		Model        string `json:"model"`
		Serial       string `json:"serial_number"`
		Power        string `json:"power_state"`
	} `json:"system"`
	Features []feature `json:"features"`
	// Node holds the fields to enrol it with. The password is masked.
	Node  enrolment `json:"node"`
	MACs  []string  `json:"macs"`
	Notes []string  `json:"notes"`
}

// feature is one thing that Ingot could use.
type feature struct {
	Name string `json:"name"`
	// Supported is nil if the BMC failed to say, and Detail is then the error.
	Supported *bool  `json:"supported"`
	Detail    string `json:"detail,omitempty"`
}

type enrolment struct {
	Driver     string       `json:"driver"`
	DriverInfo model.Object `json:"driver_info"`
}

func (r report) print(out io.Writer) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	row := func(cells ...string) {
		for i, cell := range cells {
			cells[i] = printable(cell)
		}
		fmt.Fprintln(w, strings.Join(cells, "\t"))
	}
	words := func(parts ...string) string { return strings.Join(strings.Fields(strings.Join(parts, " ")), " ") }
	row("BMC", words(r.BMC.Vendor, r.BMC.Model)+", firmware "+cmp.Or(r.BMC.Firmware, "unknown")+", Redfish "+cmp.Or(r.BMC.Redfish, "unknown"))
	row("System", words(r.System.Manufacturer, r.System.Model, r.System.Serial)+", power "+cmp.Or(r.System.Power, "unknown"))
	row()
	for _, f := range r.Features {
		answer := "unknown"
		if f.Supported != nil {
			answer = map[bool]string{true: "yes", false: "no"}[*f.Supported]
		}
		row(f.Name, answer, f.Detail)
	}
	row()
	row("To enrol it:")
	lines := []string{"  ingot node create --driver " + r.Node.Driver}
	for _, key := range slices.Sorted(maps.Keys(r.Node.DriverInfo.Fields())) {
		lines = append(lines, "--driver-info "+shellWord(key+"="+strings.Replace(r.Node.DriverInfo.Text(key), model.Masked, "PASSWORD", 1)))
	}
	for _, mac := range r.MACs {
		lines = append(lines, "--mac "+mac)
	}
	fmt.Fprintln(w, strings.Join(lines, " \\\n    "))
	for _, note := range r.Notes {
		row()
		row(note)
	}
	return w.Flush()
}

// printable keeps a BMC from steering the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return ' '
		}
		return r
	}, text)
}

var plainWord = regexp.MustCompile(`^[\w./:=@-]+$`)

func shellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(printable(text), "'", `'\''`) + "'"
}
