package bucket

import (
	"context"
	"errors"
	"strings"

	"github.com/rcadm/rcadm/pkg/access/translate"
	"github.com/rcadm/rcadm/pkg/backend"
	"github.com/rcadm/rcadm/pkg/client"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/policy"
)

// Where a server would not apply a bucket's statements to signed requests, a move attaches them to users and groups as
// policies of their own. No edit of the bucket's policy reaches those.

// carriedPolicies returns the names of such policies for one bucket, as far as the caller may list them.
func carriedPolicies(ctx context.Context, admin *client.Client, bucket string) (names []string, _ error) {
	err := admin.ReadByTraits(ctx, func(ctx context.Context, server *backend.Server) error {
		names = nil
		if server.BucketPolicies.AllowServesSigned {
			return nil
		}
		policies, err := admin.Policies(ctx)
		for _, named := range policies {
			if translate.CarriedFrom(named.Name) == bucket {
				names = append(names, named.Name)
			}
		}
		if errors.Is(err, iam.AccessDenied) || errors.Is(err, iam.Failed) {
			return nil
		}
		return err
	})
	return names, err
}

func carriedCaveats(bucket string, names []string) []string {
	if len(names) == 0 {
		return nil
	}
	return []string{"users and groups keep what a move attached to them from the policy of the bucket " + bucket + ": " +
		strings.Join(names, ", ")}
}

// checkNoneOutdated fails if some of these policies say what the bucket's new policy no longer does.
func checkNoneOutdated(
	ctx context.Context, admin *client.Client, bucket string, names []string,
	document *policy.Document, writtenFor *backend.Server,
) error {
	server, err := admin.Server(ctx)
	if err != nil {
		return err
	}
	outdated := iam.Without(names, translate.Carried(bucket, document, writtenFor, server))
	if len(outdated) == 0 {
		return nil
	}
	return iam.Errorf(iam.Conflict,
		"the policy of the bucket %s is saved, but users and groups keep its earlier statements as: %s",
		bucket, strings.Join(outdated, ", ")).
		WithHint("A move attached them. Detach and remove them, or use a manifest that lists their holders.")
}
