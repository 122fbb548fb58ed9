package compat

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// row is a node as the test knows it; an empty value is null.
type row map[string]string

func TestPagesJoinIntoTheSortedList(t *testing.T) {
	e, _ := startIngot(t, "[api]\nmax_limit = 7\n")
	var all []row
	for i := range 30 {
		// Few distinct values, so that pages end among ties and among nulls.
		r := row{
			"name": fmt.Sprint("n", i*7%30), "resource_class": []string{"", "a", "b"}[i%3],
			"owner": []string{"x", "", "", "y"}[i%4], "maintenance": fmt.Sprint(i%5 == 0),
		}
		r["uuid"] = e.node(r["name"], fmt.Sprintf(`,"resource_class":%q,"owner":%q,"maintenance":%s`, r["resource_class"], r["owner"], r["maintenance"]))
		all = append(all, r)
	}
	rapid.Check(t, func(t *rapid.T) {
		key := rapid.SampledFrom([]string{"id", "uuid", "name", "resource_class", "owner", "maintenance", "lessee"}).Draw(t, "key")
		direction := rapid.SampledFrom([]string{"asc", "desc"}).Draw(t, "direction")
		limit := rapid.IntRange(1, 10).Draw(t, "limit")
		filter := rapid.SampledFrom([]string{"", "resource_class=a", "maintenance=false", "owner=y", "owner=nobody"}).Draw(t, "filter")
		form := rapid.SampledFrom([]string{"?", "?fields=uuid&", "?detail=true&", "/detail?"}).Draw(t, "form")

		column, value, _ := strings.Cut(filter, "=")
		sorted := slices.DeleteFunc(slices.Clone(all), func(r row) bool { return r[column] != value })
		slices.SortStableFunc(sorted, func(a, b row) int { return cmp.Compare(a[key], b[key]) })
		if direction == "desc" {
			slices.Reverse(sorted)
		}
		var want, got []string
		for _, r := range sorted {
			want = append(want, r["uuid"])
		}
		next := fmt.Sprintf("/v1/nodes%ssort_key=%s&sort_dir=%s&limit=%d&%s", form, key, direction, limit, filter)
		for next != "" && len(got) <= len(all) {
			page := e.send(latest, "GET "+next, "")
			if page.status != 200 || len(page.list("nodes")) > min(limit, 7) {
				t.Fatalf("%s: %d %s", next, page.status, page.body)
			}
			for _, n := range page.list("nodes") {
				got = append(got, n.(map[string]any)["uuid"].(string))
			}
			next = strings.TrimPrefix(page.text("next"), e.url)
		}
		if !slices.Equal(got, want) {
			t.Fatalf("got  %v\nwant %v", got, want)
		}
	})
}
