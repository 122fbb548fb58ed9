package main

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ingot-metal/ingot/internal/lab"
	"github.com/ingot-metal/ingot/internal/lab/story"
)

// demo runs the story on all hosts side by side. The first failure ends it.
func demo(ctx context.Context, l *lab.Lab) error {
	fmt.Printf("Ingot is running on a private network; its log is %s\n", l.Server.Log.Path)
	for _, host := range l.Hosts {
		fmt.Printf("The console of machine %s is %s\n", host.Name, host.Console.Path)
	}
	fmt.Println()

	began := time.Now()
	clock := func() string {
		seconds := int(time.Since(began).Seconds())
		return fmt.Sprintf("%d:%02d", seconds/60, seconds%60)
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, host := range l.Hosts {
		node := story.NewNode(l, host, func(line string) { fmt.Printf("%5s  %-5s %s\n", clock(), host.Name, line) })
		group.Go(func() error {
			err := node.Run(ctx)
			if err != nil && ctx.Err() == nil {
				fmt.Printf("\n%s\n\n", node.Evidence())
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return fmt.Errorf("the demo failed: %w", err)
	}
	fmt.Printf("\nThe demo passed in %s: both machines were inspected, deployed, retired and erased.\n", clock())
	return nil
}
