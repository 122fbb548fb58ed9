package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"github.com/ingot-metal/ingot/internal/lab"
)

// A workspace is the folder of one command. Each run starts it afresh and
// leaves its logs there.
type workspace struct {
	dir    string
	assets lab.Assets
}

func newWorkspace(binDir, buildDir, name string) (workspace, error) {
	binDir, err := filepath.Abs(binDir)
	if err != nil {
		return workspace{}, err
	}
	dir, err := filepath.Abs(filepath.Join(buildDir, name))
	return workspace{dir: dir, assets: lab.Assets{BinDir: binDir, Dir: filepath.Join(dir, "assets")}}, err
}

func (w workspace) stateDir() string { return filepath.Join(w.dir, "state") }

func (w workspace) guidePath() string { return filepath.Join(w.stateDir(), "guide.txt") }

// enter prepares the workspace, runs the command again in a private network
// and returns its exit status.
func (w workspace) enter(ctx context.Context, files ...*os.File) (int, error) {
	if err := os.MkdirAll(w.dir, 0o755); err != nil {
		return 0, err
	}
	lock, err := os.Open(w.dir)
	if err != nil {
		return 0, err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		return 0, fmt.Errorf("another lab is running in %s: %w", w.dir, err)
	}
	if err := os.RemoveAll(w.stateDir()); err != nil {
		return 0, err
	}
	if err := w.assets.Build(ctx, os.Stdout); err != nil {
		return 0, err
	}
	if ctx.Err() != nil {
		return 0, context.Cause(ctx)
	}
	return lab.Isolate(nil, files...)
}

// withLab runs use on a lab with those hosts.
func (w workspace) withLab(ctx context.Context, specs []lab.Spec, use func(context.Context, *lab.Lab) error) error {
	l, err := lab.Start(ctx, w.assets, w.stateDir(), specs...)
	if err != nil {
		return err
	}
	return errors.Join(use(ctx, l), l.Close())
}
