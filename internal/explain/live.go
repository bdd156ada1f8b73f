package explain

import (
	"context"

	"github.com/rcadm/rcadm/pkg/client"
	"github.com/rcadm/rcadm/pkg/policy"
)

// FetchOne reads from a server the records of one user, key or session, and no others. An empty name means the caller.
func FetchOne(ctx context.Context, server *client.Client, name string) (*World, Subject, error) {
	access, err := server.Access(ctx, name)
	if err != nil {
		return nil, Subject{}, err
	}
	world, err := worldOf(ctx, server)
	if err != nil {
		return nil, Subject{}, err
	}
	world.State = access.State
	if _, merged := access.State.Policies[client.MergedPolicyName]; merged {
		world.Notes = append(world.Notes, "These credentials may not read policies by name, so the server's merger of them was used.")
	}
	return world, Subject{Credential: access.Credential, Hidden: access.Hidden}, nil
}

func worldOf(ctx context.Context, server *client.Client) (*World, error) {
	dialect, err := server.Dialect(ctx)
	if err != nil {
		return nil, err
	}
	release, err := server.Release(ctx)
	world := &World{Server: Server{dialect, release}}
	if dialect == policy.RustFS && release == "" {
		world.Notes = append(world.Notes, "The server does not tell its release, so it is taken for "+string(policy.DatesFixed)+" or later.")
	}
	return world, err
}
