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
// and no session. If so, it takes the place of KeysBeside and Writer.EndLeftoverSessions.
func (c *Client) IsKnownAlone(ctx context.Context, made iam.ServiceAccount) bool {
	entry := wire.KeyInfo{AccessKey: made.AccessKey, Expiration: listedExpiry(made)}
	return c.isKnownToOwnOnly(ctx, made.ParentUser, []wire.KeyInfo{entry})
}

// isKnownToOwnOnly reports whether a user has just these keys and no session. It asks only a MinIO that cannot end
// sessions without listing them. There one listing saves two, each of which costs the server a key derivation.
func (c *Client) isKnownToOwnOnly(ctx context.Context, user string, keys []wire.KeyInfo) bool {
	if !c.lacksRevokeRoute(ctx) {
		return false
	}
	reply, err := exchange(ctx, c, wire.ListAccessKeys, url.Values{"listType": {"all"}, "users": {user}}, wire.None{})
	return err == nil && sealsExactly(reply, map[string]wire.UserKeys{user: {ServiceAccounts: keys}})
}

// sealsExactly reports whether a reply is encrypted, and has the size that the expected listing would have.
func sealsExactly[Listing any](reply answer, expected Listing) bool {
	plain, err := wire.Encode(expected)
	return err == nil && reply.sealedWith != "" && len(reply.Body) == wire.SealedSize(len(plain))
}

func listedExpiry(key iam.ServiceAccount) *time.Time {
	return cmp.Or(wire.Expiry(key.Expiration), new(wire.Never()))
}

// KeysBeside returns the other keys of the user for whom this key has just been made, perhaps without their policies.
func (c *Client) KeysBeside(ctx context.Context, made iam.ServiceAccount) ([]iam.ServiceAccount, error) {
	listing, err := c.keysUnlessOnly(ctx, made.ParentUser, wire.KeyList{Accounts: []wire.KeyInfo{{
		AccessKey: made.AccessKey, ParentUser: made.ParentUser, AccountStatus: wire.KeyStatusOf(made.Status),
		ImpliedPolicy: made.Policy == nil, Name: made.Name, Description: made.Description,
		Expiration: listedExpiry(made),
	}}})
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

// keysUnlessOnly lists a user's keys, or none if they are just the expected ones, as they usually are. MinIO's
// encrypted listing shows that by its size, which saves the key derivation that opening it takes.
func (c *Client) keysUnlessOnly(ctx context.Context, user string, expected wire.KeyList) (wire.KeyList, error) {
	reply, err := exchange(ctx, c, wire.ListServiceAccounts, url.Values{"user": {user}}, wire.None{})
	if err != nil || sealsExactly(reply, expected) {
		return wire.KeyList{}, err
	}
	return decode[wire.KeyList](c, wire.ListServiceAccounts.Path, reply)
}
