// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The table from destination prefix to EV profile. */

#include "control/family.h"

static int mrc_prefix_fill(struct sk_buff *skb, struct mrc_device *dev, const void *object)
{
	const struct mrc_prefix *prefix = object;

	return nla_put_in6_addr(skb, MRC_A_PREFIX_ADDRESS, &prefix->key.address) ?:
	       nla_put_u8(skb, MRC_A_PREFIX_LENGTH, prefix->key.length) ?:
	       nla_put_uint(skb, MRC_A_PREFIX_EV_PROFILE, prefix->profile->base.id);
}

int mrc_nl_prefix_get_dumpit(struct sk_buff *skb, struct netlink_callback *cb)
{
	struct mrc_device *dev __free(mrc_device) = mrc_nl_visible_device(genl_info_dump(cb));
	struct mrc_prefix *prefix;
	unsigned long index;

	if (IS_ERR(dev))
		return PTR_ERR(dev);

	guard(mutex)(&dev->profiles->mutex);
	xa_for_each_start(&dev->profiles->prefixes.by_index, index, prefix, cb->args[0]) {
		if (mrc_nl_put(skb, genl_info_dump(cb), dev, mrc_prefix_fill, prefix))
			return -EMSGSIZE;
		cb->args[0] = index + 1;
	}
	return 0;
}

static int mrc_prefix_read_key(struct genl_info *info, struct mrc_prefix_key *key)
{
	const struct nlattr *attr = info->attrs[MRC_A_PREFIX_ADDRESS];
	struct in6_addr address;

	if (GENL_REQ_ATTR_CHECK(info, MRC_A_PREFIX_ADDRESS) ||
	    GENL_REQ_ATTR_CHECK(info, MRC_A_PREFIX_LENGTH))
		return mrc_nl_refuse(info, NULL, -EINVAL, "a prefix needs an address and a length");
	address = nla_get_in6_addr(attr);
	key->length = nla_get_u8(info->attrs[MRC_A_PREFIX_LENGTH]);
	ipv6_addr_prefix(&key->address, &address, key->length);
	if (!ipv6_addr_equal(&key->address, &address))
		return mrc_nl_refuse(info, attr, -EINVAL, "the address has bits beyond /%u",
				     key->length);
	return 0;
}

static int mrc_prefix_change(struct mrc_device *dev, struct genl_info *info,
			     const struct mrc_prefix_key *key)
{
	const struct nlattr *id = info->attrs[MRC_A_PREFIX_EV_PROFILE];
	struct mrc_profile *profile;
	int err;

	if (GENL_REQ_ATTR_CHECK(info, MRC_A_PREFIX_EV_PROFILE))
		return mrc_nl_refuse(info, NULL, -EINVAL, "a prefix needs an EV profile");
	profile = mrc_profile_find(dev, MRC_KIND_EV, nla_get_uint(id));
	if (!profile || profile->state != MRC_PROFILE_STATE_ONLINE)
		return mrc_nl_refuse(info, id, -EINVAL, "profile %llu %s", nla_get_uint(id),
				     profile ? "is not online" : "does not exist");
	if (ipv6_addr_v4mapped(&key->address) &&
	    to_mrc_ev_profile(profile)->config.mode == MRC_FORMAT_MODE_SRV6)
		return mrc_nl_refuse(info, id, -EINVAL, "SRv6 needs IPv6 addresses");

	err = mrc_prefix_set(dev, key, to_mrc_ev_profile(profile));
	if (err == -EBUSY)
		return mrc_nl_refuse(info, NULL, -ENOMEM, "all %d prefixes are in use",
				     MRC_MAX_PREFIXES);
	return err;
}

static int mrc_prefix_withdraw(struct mrc_device *dev, struct genl_info *info,
			       const struct mrc_prefix_key *key)
{
	if (mrc_prefix_delete(dev, key))
		return mrc_nl_refuse(info, NULL, -ENOENT, "there is no such prefix");
	return 0;
}

static int mrc_nl_prefix_edit(struct genl_info *info, bool deletes)
{
	struct mrc_device *dev __free(mrc_device) = mrc_nl_device(info);
	struct mrc_prefix_key key = {};
	int err = PTR_ERR_OR_ZERO(dev) ?: mrc_prefix_read_key(info, &key);

	if (err)
		return err;
	guard(mutex)(&dev->profiles->mutex);
	err = deletes ? mrc_prefix_withdraw(dev, info, &key) : mrc_prefix_change(dev, info, &key);
	if (!err)
		mrc_notify_change(dev, MRC_OBJECT_DEVICE, 0, 1);
	return err;
}

int mrc_nl_prefix_set_doit(struct sk_buff *skb, struct genl_info *info)
{
	return mrc_nl_prefix_edit(info, false);
}

int mrc_nl_prefix_del_doit(struct sk_buff *skb, struct genl_info *info)
{
	return mrc_nl_prefix_edit(info, true);
}
