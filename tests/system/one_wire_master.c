// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0
// A 1-Wire bus with one DS18B20 on it, for the kernel's own w1 core and w1_therm to drive.
#include <linux/module.h>
#include <linux/w1.h>

#define ROM_ID 0x0000c0ffee4228ULL /* the serial, and family 0x28 */
#define SIXTEENTHS (21 * 16 + 8)

static bool corrupt;
module_param(corrupt, bool, 0644);

static u8 scratchpad[9] = { SIXTEENTHS & 0xff, SIXTEENTHS >> 8, 0x4b, 0x46, 0x7f, 0xff, 0x08, 0x10 };
static size_t unread;

static u8 reset_bus(void *unused)
{
	unread = 0;
	return 0; /* a device is present */
}

static u8 touch_bit(void *unused, u8 bit)
{
	return bit;
}

static void write_byte(void *unused, u8 command)
{
	if (command == W1_READ_SCRATCHPAD) {
		scratchpad[8] = w1_calc_crc8(scratchpad, 8) + corrupt;
		unread = sizeof(scratchpad);
	}
}

static u8 read_byte(void *unused)
{
	return unread ? scratchpad[sizeof(scratchpad) - unread--] : 0xff;
}

static void search(void *unused, struct w1_master *master, u8 type, w1_slave_found_callback report)
{
	u64 rom = ROM_ID;

	report(master, rom | (u64)w1_calc_crc8((u8 *)&rom, 7) << 56);
}

static struct w1_bus_master bus = {
	.reset_bus = reset_bus,
	.touch_bit = touch_bit,
	.write_byte = write_byte,
	.read_byte = read_byte,
	.search = search,
};

module_driver(bus, w1_add_master_device, w1_remove_master_device);
MODULE_LICENSE("GPL");
