package client

import (
	"cmp"
	"context"
	"net/url"
	"time"

	"github.com/rcadm/rcadm/internal/wire"
	"github.com/rcadm/rcadm/pkg/iam"
)

// IsKnownAlone reports whether one listing shows that the user for whom this key has just been made has no other key
// and no session. It asks only a MinIO that cannot end sessions without listing them. There it takes the place of
// KeysBeside and Writer.EndLeftoverSessions, whose listings each cost the server a key derivation.
func (c *Client) IsKnownAlone(ctx context.Context, made iam.ServiceAccount) bool {
	if !c.lacksRevokeRoute(ctx) {
		return false
	}
	query := url.Values{"listType": {"all"}, "users": {made.ParentUser}}
	reply, err := exchange(ctx, c, wire.ListAccessKeys, query, wire.None{})
	if err != nil || reply.sealedWith == "" {
		return false
	}
	entry := wire.KeyInfo{AccessKey: made.AccessKey, Expiration: listedExpiry(made)}
	alone, err := wire.Encode(map[string]wire.UserKeys{made.ParentUser: {ServiceAccounts: []wire.KeyInfo{entry}}})
	return err == nil && len(reply.Body) == wire.SealedSize(len(alone))
}

func listedExpiry(key iam.ServiceAccount) *time.Time {
	return cmp.Or(wire.Expiry(key.Expiration), new(wire.Never()))
}

// KeysBeside returns the other keys of the user for whom this key has just been made, perhaps without their policies.
//
// Usually there are none. MinIO's encrypted listing then has just the size of that one key's entry, which saves
// the key derivation that opening it takes.
func (c *Client) KeysBeside(ctx context.Context, made iam.ServiceAccount) ([]iam.ServiceAccount, error) {
	reply, err := exchange(ctx, c, wire.ListServiceAccounts, url.Values{"user": {made.ParentUser}}, wire.None{})
	if err != nil {
		return nil, err
	}
	alone, err := wire.Encode(wire.KeyList{Accounts: []wire.KeyInfo{{
		AccessKey: made.AccessKey, ParentUser: made.ParentUser, AccountStatus: wire.KeyStatusOf(made.Status),
		ImpliedPolicy: made.Policy == nil, Name: made.Name, Description: made.Description,
		Expiration: listedExpiry(made),
	}}})
	if err != nil || reply.sealedWith != "" && len(reply.Body) == wire.SealedSize(len(alone)) {
		return nil, err
	}
	listing, err := decode[wire.KeyList](c, wire.ListServiceAccounts.Path, reply)
	var others []iam.ServiceAccount
	for _, info := range listing.Accounts {
		key, err := keyFrom(info.AccessKey, info)
		if err != nil {
			return nil, err
		}
		if key.AccessKey != made.AccessKey {
			others = append(others, key)
		}
	}
	return others, err
}
