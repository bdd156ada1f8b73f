package plan

import (
	"cmp"
	"context"
	"fmt"

	"github.com/rcadm/rcadm/internal/phrase"
	"github.com/rcadm/rcadm/pkg/iam"
)

// Verified counts the entries that were read back from the target and found to be as planned.
type Verified struct {
	// SameAccess says that each identity that was copied is proved to have just the access that it has on the source.
	SameAccess      bool `json:"sameAccess"`
	Policies        int  `json:"policies"`
	Groups          int  `json:"groups"`
	Users           int  `json:"users"`
	ServiceAccounts int  `json:"serviceAccounts"`
	BucketPolicies  int  `json:"bucketPolicies"`
	// UnprovedSecrets counts the secrets that could not be compared: the target's export could not be read,
	// and their users or keys are disabled, so they cannot sign in.
	UnprovedSecrets int `json:"unprovedSecrets"`
}

// verify fails unless the target holds all that was to be copied, secrets included.
func (c *copier) verify(ctx context.Context, acceptWider bool) (*Verified, error) {
	secrets := secretsOf(c.source)
	target, err := c.readBack(ctx, secrets)
	if err != nil {
		return nil, fmt.Errorf("the copy was written, but could not be read back: %w", err)
	}
	if unequal := c.unequalEntries(target); len(unequal) > 0 {
		names := phrase.Some(unequal, namesShown)
		return nil, iam.Errorf(iam.Failed, "the target accepted the copy, but now differs in %s", names).
			WithHint("A dry run shows how.").
			WithRemedy(iam.RemedyDryRun, "")
	}
	if err := cmp.Or(c.verifyMemberships(ctx, target, acceptWider), c.verifySignIns(ctx)); err != nil {
		return nil, err
	}
	verified := &Verified{
		SameAccess:      c.sameAccess,
		Policies:        len(c.source.Policies),
		BucketPolicies:  len(serverBuckets{byName: c.source.Buckets}.namesWhere(hasPolicy)),
		Groups:          len(c.source.Groups),
		Users:           len(c.source.Users),
		ServiceAccounts: len(c.source.ServiceAccounts),
	}
	for accessKey := range secrets {
		if target.secretOf(accessKey) == "" {
			verified.UnprovedSecrets++
		}
	}
	return verified, nil
}

// readBack reads the target again, unless nothing was written to it.
func (c *copier) readBack(ctx context.Context, secrets map[string]string) (*snapshot, error) {
	if len(c.changes) == 0 {
		return c.current, nil
	}
	target, err := c.options.readTarget(ctx, c.current.admin)
	if err != nil {
		return nil, err
	}
	if err := c.readBackBuckets(ctx, target); err != nil {
		return nil, err
	}
	return target, target.compareSecretsBySigningIn(ctx, secrets)
}

// unequalEntries looks only at what this copy names, since others may be changing the rest of the target.
// It ignores expired keys, which MinIO and RustFS drop by themselves.
func (c *copier) unequalEntries(target *snapshot) []string {
	copied := entriesOf(c.source)
	for _, change := range c.changes {
		copied[change.id] = true
	}
	now := c.options.Now.now()
	var unequal []string
	changes := diffStates(permanentState(target.State, now), permanentState(c.desired, now), target.server)
	for _, change := range changes {
		if copied[change.id] {
			unequal = append(unequal, fmt.Sprintf("%s %s", change.Kind, change.Name))
		}
	}
	return unequal
}
