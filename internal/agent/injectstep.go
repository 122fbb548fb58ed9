package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"time"

	"github.com/ingot-metal/ingot/internal/agent/bootloader"
	"github.com/ingot-metal/ingot/internal/agent/image"
	"github.com/ingot-metal/ingot/internal/agent/inject"
	"github.com/ingot-metal/ingot/internal/agent/proto"
)

// maxInjectedBytes bounds a file that is downloaded, which is held in memory.
const maxInjectedBytes = 64 << 20

func (a *Agent) injectStep() step {
	return step{Step: proto.Step{Name: "inject_files", ArgsInfo: map[string]proto.ArgInfo{
		"files": {Description: "Files to write after those in properties.inject_files. Each has path, and content (base64 or a URL) or deleted; " +
			"it may have partition, mode, dirmode, owner and group."},
		"verify_ca": {Description: "False accepts any certificate of a server that a file comes from."},
	}}, kinds: []proto.StepKind{proto.Deploy, proto.Service}, run: a.injectFiles}
}

func (a *Agent) injectFiles(ctx context.Context, c stepCall) (any, error) {
	args := struct {
		Files  json.RawMessage `json:"files"`
		Verify bool            `json:"verify_ca"`
	}{Verify: true}
	if decode(c.args, &args) != nil {
		return nil, errors.New("verify_ca must be true or false")
	}
	files, err := filesToInject(c.node, args.Files)
	if err != nil || len(files) == 0 {
		return nil, err
	}
	target := a.deployment.place
	if target == (place{}) {
		if target, err = a.rootPlace(ctx, c.node); err != nil {
			return nil, err
		}
	}
	installer := bootloader.Installer{Guard: a.host.guard(), Load: a.loadModule}
	return nil, installer.WithFileSystems(ctx, bootloader.Request{Disk: target.disk, Array: target.array}, func(all []bootloader.FileSystem) error {
		for _, file := range files {
			content, err := a.contentOf(ctx, file, c.params, args.Verify)
			if err == nil {
				err = injectInto(ctx, all, file, content)
			}
			if err != nil {
				return fmt.Errorf("inject /%s into %s: %w", file.Path, target, err)
			}
		}
		return nil
	})
}

func filesToInject(node proto.Node, asked json.RawMessage) ([]inject.File, error) {
	var properties struct {
		Files json.RawMessage `json:"inject_files"`
	}
	if err := decode(node.Properties, &properties); err != nil {
		return nil, err
	}
	first, err := inject.Parse(properties.Files)
	if err != nil {
		return nil, fmt.Errorf("properties.inject_files: %w", err)
	}
	second, err := inject.Parse(asked)
	if err != nil {
		return nil, fmt.Errorf("the argument files: %w", err)
	}
	return slices.Concat(first, second), nil
}

func (a *Agent) contentOf(ctx context.Context, file inject.File, params json.RawMessage, verify bool) ([]byte, error) {
	if file.URL() == "" {
		return file.Decoded()
	}
	location, err := inject.Expand(file.URL(), params)
	if err != nil {
		return nil, err
	}
	client := &http.Client{Transport: a.client, CheckRedirect: checkRedirect}
	if !verify {
		trusting := a.client.other.Clone()
		defer trusting.CloseIdleConnections()
		trusting.TLSClientConfig.InsecureSkipVerify = true
		client.Transport = trusting
	}
	return image.Writer{Client: client, IdleTimeout: time.Minute, RetryPause: time.Second, Log: a.log}.Fetch(ctx, location, maxInjectedBytes)
}

func injectInto(ctx context.Context, all []bootloader.FileSystem, file inject.File, content []byte) error {
	var unreadable []error
	for _, candidate := range all {
		chosen := string(file.Partition) == candidate.Number || sameFile(string(file.Partition), candidate.Node)
		if file.Partition == "" {
			unreadable = append(unreadable, candidate.Read(ctx, func(root *os.Root) error {
				chosen = file.Belongs(root)
				return nil
			}))
		}
		if chosen {
			return candidate.Change(ctx, func(root *os.Root) error { return file.Apply(root, content) })
		}
	}
	if file.Partition != "" {
		return fmt.Errorf("it has no partition %.100s with a file system that the agent knows", file.Partition)
	}
	return errors.Join(errors.New("no partition has the top folder of that path; name one as partition"), errors.Join(unreadable...))
}

func sameFile(a, b string) bool {
	first, err := os.Stat(a)
	second, otherErr := os.Stat(b)
	return err == nil && otherErr == nil && os.SameFile(first, second)
}
