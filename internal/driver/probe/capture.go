package probe

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/ingot-metal/ingot/internal/driver/redfish"
)

const (
	rootPath        = "/redfish/v1"
	maxResources    = 20_000
	maxCaptureBytes = 128 << 20
	// maxFailures ends the capture of a BMC that has stopped answering.
	maxFailures = 20
)

// private names the collections whose members are never read: they hold logins,
// keys or logs, or are large and the same everywhere.
var private = []string{
	"sessions", "accounts", "certificates", "subscriptions", "entries", "jsonschemas", "schemas", "schemastore",
	"licenses", "licenseservice", "keys", "metricreports", "faultlist", "lclog", "sel",
}

// linkKeys are the properties that hold the path of another resource.
var linkKeys = []string{"@odata.id", "@Redfish.ActionInfo", "Uri"}

type document = map[string]any

// save writes the BMC's tree as redfish/v1/**/index.json in a new archive.
func (b bmc) save(ctx context.Context, name string, progress io.Writer) (err error) {
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer func() {
		if err = cmp.Or(err, file.Close()); err != nil {
			err = errors.Join(err, os.Remove(name))
		}
	}()
	fmt.Fprintln(progress, "Reading every resource, which can take minutes.")
	tree, missed, err := b.crawl(ctx)
	if err != nil {
		return err
	}
	if err := writeArchive(file, redact(tree, b.target.Info)); err != nil {
		return err
	}
	fmt.Fprintf(progress, "Saved %d resources in %s; %d more could not be read. Look through it before you share it.\n", len(tree), name, missed)
	return nil
}

// crawl reads each resource that a link leads to, by its path.
func (b bmc) crawl(ctx context.Context) (tree map[string]document, missed int, err error) {
	tree = map[string]document{}
	queue, seen := []string{rootPath + "/"}, map[string]bool{rootPath: true}
	size, failures := 0, 0
	for ; len(queue) > 0; queue = queue[1:] {
		found, length, err := b.read(ctx, queue[0])
		if size += length; size > maxCaptureBytes || len(seen) > maxResources {
			return nil, 0, fmt.Errorf("the BMC has more than %d resources or %d MiB of them", maxResources, maxCaptureBytes>>20)
		}
		if err != nil {
			if missed++; !redfish.Lacks(err) && !redfish.HasStatus(err, http.StatusBadRequest, http.StatusForbidden) && !errors.Is(err, errNotJSON) {
				failures++
			}
			if failures == maxFailures || len(tree) == 0 || ctx.Err() != nil {
				return nil, 0, err
			}
			continue
		}
		tree[path.Clean(queue[0])], failures = found, 0
		eachString(found, "", func(key, link string) string {
			target, _, _ := strings.Cut(link, "#")
			if id := strings.ToLower(path.Clean(target)); slices.Contains(linkKeys, key) && !seen[id] && mayCapture(id) {
				queue, seen[id] = append(queue, target), true
			}
			return link
		})
	}
	return tree, missed, nil
}

func mayCapture(id string) bool {
	return strings.HasPrefix(id, rootPath+"/") && !strings.Contains(id, "?") &&
		!slices.ContainsFunc(strings.Split(path.Dir(id), "/"), func(part string) bool { return slices.Contains(private, part) }) &&
		!slices.Contains([]string{"entries", "lclog", "sel", "faultlist"}, path.Base(id))
}

var errNotJSON = errors.New("the resource is not a JSON object")

// read returns a collection whole, though the BMC gives it in pages.
func (b bmc) read(ctx context.Context, link string) (found document, length int, err error) {
	const nextPage = "Members@odata.nextLink"
	err = b.d.Do(ctx, b.target, func(c redfish.Client) error {
		answer, err := c.Send(http.MethodGet, link, nil)
		if err != nil {
			return err
		}
		decoder := json.NewDecoder(bytes.NewReader(answer.Body))
		decoder.UseNumber()
		if length = len(answer.Body); decoder.Decode(&found) != nil || found == nil {
			return errNotJSON
		}
		if slices.Contains(private, strings.ToLower(path.Base(link))) && found["Members"] != nil {
			found["Members"], found["Members@odata.count"] = []any{}, 0
		} else if found[nextPage] != nil {
			links, err := c.Members(redfish.Link(link))
			members := make([]any, len(links))
			for i, member := range links {
				members[i] = document{"@odata.id": string(member)}
			}
			if found["Members"] = members; err != nil {
				return err
			}
		}
		delete(found, nextPage)
		return nil
	})
	return found, length, err
}

func writeArchive(w io.Writer, tree map[string]document) error {
	zipped := gzip.NewWriter(w)
	archive := tar.NewWriter(zipped)
	for _, link := range slices.Sorted(maps.Keys(tree)) {
		text, err := json.MarshalIndent(tree[link], "", "  ")
		if err == nil {
			err = archive.WriteHeader(&tar.Header{Name: path.Join(link, "index.json")[1:], Mode: 0o644, Size: int64(len(text))})
		}
		if err == nil {
			_, err = archive.Write(text)
		}
		if err != nil {
			return err
		}
	}
	return errors.Join(archive.Close(), zipped.Close())
}
