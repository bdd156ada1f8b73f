//go:build peers

package client

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/aws/aws-sdk-go-v2/credentials"

	"github.com/rcadm/rcadm/internal/testkit/must"
	"github.com/rcadm/rcadm/internal/testkit/peertest"
)

// Each change has a client of its own, as each of a script's parallel commands does.
func TestNoParallelRunOnOneMachineUndoesAnother(t *testing.T) {
	for dialect, start := range peertest.Stores() {
		store, ctx, cache := start(t), t.Context(), t.TempDir()
		root := rootOf(t, store)
		var names []string
		for i := range 8 {
			names = append(names, fmt.Sprint("name", i))
			must.Get(root.PutPolicy(ctx, names[i], must.Get(root.Policy(ctx, "readonly"))(t).Document))(t)
		}
		must.Get(root.AddUser(ctx, NewUser{Name: "holder"}))(t)
		_, _, err := root.AddGroup(ctx, "team")
		must.Succeed(t, err)

		holder := Holder{User: "holder"}
		members := func() []string { return must.Get(root.Group(ctx, "team"))(t).Members }
		policies := func() []string { return must.Get(root.User(ctx, "holder"))(t).Policies }
		check := func(what string, read func() []string, want []string, change func(*Client, string) error) {
			err := forEach(ctx, names, func(_ context.Context, _ int, name string) error {
				own, err := New(Config{
					Endpoint: store.URL, CacheFolder: cache,
					Credentials: credentials.NewStaticCredentialsProvider(peertest.RootUser, peertest.RootPassword, ""),
				})
				if err != nil {
					return err
				}
				return change(own, name)
			})
			if got := read(); err != nil || !slices.Equal(got, want) {
				t.Errorf("on %s, %s left %v, with the error %v", dialect, what, got, err)
			}
		}
		check("adding users", members, names, func(own *Client, name string) error {
			_, err := own.AddUser(ctx, NewUser{Name: name, Groups: []string{"team"}})
			return err
		})
		check("leaving", members, nil, func(own *Client, name string) error {
			_, _, err := own.RemoveMembers(ctx, "team", name)
			return err
		})
		check("joining", members, names, func(own *Client, name string) error {
			_, _, err := own.AddMembers(ctx, "team", name)
			return err
		})
		_, _, err = root.RemoveMembers(ctx, "team", names...)
		must.Succeed(t, err)
		check("joining as apply does", members, names, func(own *Client, name string) error {
			return own.Writer().PutMembers(ctx, "team", []string{name})
		})
		check("removing users", members, nil, func(own *Client, name string) error { return own.RemoveUser(ctx, name) })
		check("attaching", policies, names, func(own *Client, name string) error {
			_, err := own.AttachPolicies(ctx, holder, name)
			return err
		})
		check("detaching", policies, nil, func(own *Client, name string) error {
			_, err := own.DetachPolicies(ctx, holder, name)
			return err
		})
	}
}
