package iam

import (
	"github.com/rcadm/rcadm/pkg/backend"
	"github.com/rcadm/rcadm/pkg/policy"
)

// CheckSuccessor fails if the bucket's policy has a Deny that binds a key by its access key, and so would not bind the
// key that replaces it.
func (b Bucket) CheckSuccessor(server *backend.Server, old ServiceAccount, successor string) error {
	if b.Policy == nil || !server.BucketPolicies.DenyBindsSigned {
		return nil
	}
	for i := range b.Policy.Statements {
		statement := &b.Policy.Statements[i]
		binds := func(accessKey string) bool {
			return statement.CoversPrincipal(server, &policy.Principal{AccessKey: accessKey, Name: old.ParentUser})
		}
		if statement.Effect != policy.Allow && binds(old.AccessKey) && !binds(successor) {
			return Errorf(Conflict, "statement %d of the policy of the bucket %s denies the key %s by name, "+
				"and would not bind a key that replaces it", i+1, b.Name, old.AccessKey).
				WithHint("Take the key out of that statement. To keep the limit, put it in the key's own policy.")
		}
	}
	return nil
}
