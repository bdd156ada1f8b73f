package client

import (
	"context"

	"github.com/rcadm/rcadm/internal/parallel"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/policy"
)

// checkSameSignIn is for the key of a plugin or OpenID user. Its successor gets the role or claims of the session that
// makes it, and one person can sign in with several. Only the key's secret shows which policies the key itself has.
func (c *Client) checkSameSignIn(ctx context.Context, old iam.ServiceAccount, oldSecret string) error {
	if !LooksFederated(old.ParentUser) || iam.IsDN(old.ParentUser) || c.SignsAs(ctx, old.AccessKey) {
		return nil
	}
	caller, err := c.identity(ctx)
	if err != nil || caller.User != old.ParentUser || caller.Type == iam.TypeUser {
		return err
	}
	if oldSecret == "" {
		return iam.Errorf(iam.Conflict, "a successor gets the rights of this sign-in, "+
			"and only the secret of %s shows whether it has the same", old.AccessKey).
			WithHint("Write the successor to the file that holds the key, or create a new key.")
	}
	var ofCaller, ofKey policy.Document
	err = parallel.All(
		func() error { return c.decodeOwnPolicies(ctx, &ofCaller) },
		func() error { return c.As(old.AccessKey, oldSecret).decodeOwnPolicies(ctx, &ofKey) },
	)
	if err != nil || policy.Equal(&ofCaller, &ofKey) {
		return err
	}
	return iam.Errorf(iam.Conflict,
		"%s was made in a sign-in with other policies, and a successor would get those of this one", old.AccessKey).
		WithHint("Sign in as when the key was made, or create a new key.")
}
