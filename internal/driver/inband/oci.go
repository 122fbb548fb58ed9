package inband

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/registry"
	"oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"

	"github.com/ingot-metal/ingot/internal/agent/proto"
	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/model"
)

const (
	ociScheme        = "oci://"
	maxManifestBytes = 4 << 20
	maxCandidates    = 16
	resolveTimeout   = time.Minute
)

var errContainer = errors.New("it is not an artifact with one layer; container images need the deploy interface bootc")

func parseReference(source string) (registry.Reference, error) {
	reference, err := registry.ParseReference(strings.TrimPrefix(source, ociScheme))
	if err != nil {
		// The library's error quotes the source, which may hold a login.
		return reference, model.Invalid.Errorf("instance_info.image_source must be oci://HOST/REPOSITORY with a :TAG or an @DIGEST")
	}
	return reference, nil
}

// Resolve completes an image that lives in an OCI registry with the URL, the
// checksum and the authorization of its blob. Any other is returned as it is.
// t must have the secrets of instance_info in clear.
func Resolve(ctx context.Context, transport http.RoundTripper, t *driver.Target, image proto.ImageInfo) (proto.ImageInfo, error) {
	if len(image.URLs) != 1 || !strings.HasPrefix(image.URLs[0], ociScheme) {
		return image, nil
	}
	reference, err := parseReference(image.URLs[0])
	if err != nil {
		return image, err
	}
	secret, err := pullSecret(t, reference.Registry)
	if err != nil {
		return image, err
	}
	user, password, named := strings.Cut(secret, ":")
	if !named {
		user, password = "", secret
	}
	gate := &registryGate{next: transport, host: reference.Host()}
	repository := &remote.Repository{Reference: reference, MaxMetadataBytes: maxManifestBytes, Client: &auth.Client{
		Client: &http.Client{Transport: gate}, Cache: auth.NewCache(),
		Credential: auth.StaticCredential(reference.Registry, auth.Credential{Username: user, Password: password}),
	}}
	ctx, cancel := context.WithTimeout(ctx, resolveTimeout)
	defer cancel()
	digest, err := findDisk(ctx, repository, t.Properties.Text("cpu_arch"))
	if errors.Is(err, errContainer) {
		return image, model.Unsupported.Errorf("the image %s%s: %w", ociScheme, reference, err)
	} else if err != nil {
		_, token, _ := strings.Cut(gate.authorization, " ")
		text := model.Redact(err.Error(), base64.StdEncoding.EncodeToString([]byte(user+":"+password)), password, token)
		return image, cmp.Or(model.KindOf(err), model.DeviceFailed).Errorf("the image %s%s: %s", ociScheme, reference, text)
	}
	algorithm, value, _ := strings.Cut(digest, ":")
	for _, given := range []string{image.Checksum, image.HashValue} {
		if given != "" && !strings.EqualFold(given, value) {
			return image, model.Invalid.Errorf("the checksum in instance_info is not the image's digest, which is %s", digest)
		}
	}
	image.URLs = []string{"https://" + reference.Host() + "/v2/" + reference.Repository + "/blobs/" + digest}
	image.Checksum, image.HashAlgo, image.HashValue = "", algorithm, value
	image.Authorization = []byte(gate.authorization)
	return image, nil
}

// pullSecret returns the login for a registry. Whoever may choose the image
// must not be able to have the operator's secret sent to a registry of its own.
func pullSecret(t *driver.Target, registry string) (string, error) {
	secret, own := t.Info.Text("image_pull_secret"), t.Info.Text("image_pull_registry")
	switch {
	case t.InstanceInfo.Has("image_pull_secret"):
		return t.InstanceInfo.Text("image_pull_secret"), nil
	case secret != "" && own == "":
		return "", model.Invalid.Errorf("driver_info.image_pull_secret needs image_pull_registry, the host that it is for")
	case !strings.EqualFold(own, registry):
		return "", nil
	}
	return secret, nil
}

// registryGate keeps credentials from leaving for any host but the registry,
// and notes the authorization that the registry last got.
type registryGate struct {
	next                http.RoundTripper
	host, authorization string
}

func (g *registryGate) RoundTrip(req *http.Request) (*http.Response, error) {
	authorization := req.Header.Get("Authorization")
	switch {
	case req.URL.Scheme != "https":
		return nil, errors.New("the registry leads to a URL that is not https")
	case req.URL.Host == g.host:
		if strings.Contains(req.URL.Path, "/manifests/") {
			g.authorization = authorization
		}
	case authorization != "" && req.Response == nil:
		return nil, model.Unsupported.Errorf("the registry wants image_pull_secret sent to %s, but it goes only to the registry itself", req.URL.Host)
	case authorization != "":
		req = req.Clone(req.Context())
		req.Header.Del("Authorization")
	}
	return g.next.RoundTrip(req)
}

// manifest is an OCI image manifest or an index of them.
type manifest struct {
	ArtifactType string
	Config       struct{ MediaType string }
	Layers       []descriptor
	Manifests    []descriptor
}

type descriptor struct {
	MediaType, Digest string
	Platform          struct{ Architecture string }
	Annotations       struct{ DiskType string }
}

func fetchManifest(ctx context.Context, repository *remote.Repository, reference string) (m manifest, err error) {
	described, body, err := repository.FetchReference(ctx, reference)
	if err != nil {
		return m, err
	}
	defer body.Close()
	if described.Size > maxManifestBytes {
		return m, fmt.Errorf("its manifest is larger than %d MiB", maxManifestBytes>>20)
	}
	// This checks the digest, on which the blob's checksum in turn depends.
	data, err := content.ReadAll(body, described)
	if err != nil {
		return m, err
	}
	if err := model.CheckReply(data); err != nil {
		return m, fmt.Errorf("its manifest %s", err.Error())
	}
	if json.Unmarshal(data, &m) != nil {
		return m, errors.New("its manifest is malformed")
	}
	return m, nil
}

// findDisk returns the digest of the disk image's blob.
func findDisk(ctx context.Context, repository *remote.Repository, architecture string) (string, error) {
	top, err := fetchManifest(ctx, repository, repository.Reference.ReferenceOrDefault())
	if err != nil {
		return "", err
	}
	if len(top.Manifests) == 0 {
		return top.disk(false)
	}
	candidates, err := top.candidates(architecture)
	if err != nil {
		return "", err
	}
	var first error
	for _, entry := range candidates {
		m, err := fetchManifest(ctx, repository, entry.Digest)
		if err != nil {
			return "", err
		}
		digest, err := m.disk(entry.Annotations.DiskType != "")
		if err == nil {
			return digest, nil
		}
		first = cmp.Or(first, err)
	}
	return "", first
}

// candidates returns the entries of an index that may hold the disk, best first.
func (m manifest) candidates(architecture string) ([]descriptor, error) {
	canonical := func(name string) string {
		return cmp.Or(map[string]string{"amd64": "x86_64", "arm64": "aarch64"}[name], name)
	}
	// Raw images come first, since any agent can stream them.
	rank := func(d descriptor) int {
		return slices.Index([]string{"raw", "applehv", "qcow2", "qemu", ""}, d.Annotations.DiskType)
	}
	var found []descriptor
	want := canonical(architecture)
	for _, d := range m.Manifests {
		has := canonical(d.Platform.Architecture)
		switch {
		case rank(d) < 0 || has == "unknown" || !isDigest(d.Digest):
		case has == "" || want == "" || has == want:
			found, want = append(found, d), cmp.Or(want, has)
		case architecture == "":
			return nil, model.Invalid.Errorf("it is built for several architectures; set properties.cpu_arch")
		}
	}
	if len(found) == 0 {
		return nil, model.Invalid.Errorf("it has no raw or qcow2 disk for the architecture %q", model.Shorten(architecture, 80))
	}
	slices.SortStableFunc(found, func(a, b descriptor) int { return rank(a) - rank(b) })
	return found[:min(len(found), maxCandidates)], nil
}

// disk returns the digest of a manifest's one layer. labelled says that an
// index has called it a disk.
func (m manifest) disk(labelled bool) (string, error) {
	artifact := m.ArtifactType != "" || m.Config.MediaType == "application/vnd.oci.empty.v1+json"
	if len(m.Layers) != 1 || (!artifact && !labelled) {
		return "", errContainer
	}
	switch layer := m.Layers[0]; {
	case strings.Contains(layer.MediaType, ".tar+"):
		return "", model.Unsupported.Errorf("its layer is a compressed archive, not a disk")
	case !isDigest(layer.Digest):
		return "", model.Invalid.Errorf("its layer has no SHA-256 or SHA-512 digest")
	default:
		return layer.Digest, nil
	}
}

func isDigest(text string) bool {
	algorithm, value, _ := strings.Cut(text, ":")
	return value != "" && len(value) == map[string]int{"sha256": 64, "sha512": 128}[algorithm] && strings.Trim(value, "0123456789abcdef") == ""
}
