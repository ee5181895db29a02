"""A seccomp filter that keeps a program from typing into its terminal, where the user's shell would read it."""

import struct

TIOCSTI, TIOCLINUX = 0x5412, 0x541C

# The kernel's name for each calling convention, with the numbers that `ioctl` has in it.
_IOCTL_NUMBERS = {
    0xC000003E: (16, 0x40000010, 0x40000202),  # x86-64 and x32
    0x40000003: (54,),  # i386
    0xC00000B7: (29,),  # 64-bit ARM
    0x40000028: (54,),  # 32-bit ARM
    0xC00000F3: (29,),  # RISC-V
}
MACHINES = ("x86_64", "i686", "aarch64", "armv7l", "riscv64")

_LOAD, _JUMP_IF_EQUAL, _RETURN = 0x20, 0x15, 0x06
_ALLOW, _FAIL_WITH_EPERM = 0x7FFF0000, 0x00050001
# Offsets in `seccomp_data`. The kernel ignores the upper half of the request, so the filter must too.
_NUMBER, _CONVENTION, _LOWER_HALF_OF_REQUEST = 0, 4, 24


def terminal_filter() -> bytes:
    """Classic BPF, in which a jump says how many instructions to skip if its test holds, and how many if not."""
    program = [(_LOAD, 0, 0, _CONVENTION)]
    for convention, numbers in _IOCTL_NUMBERS.items():
        block = [
            (_LOAD, 0, 0, _NUMBER),
            *((_JUMP_IF_EQUAL, len(numbers) - at, 0, number) for at, number in enumerate(numbers)),
            (_RETURN, 0, 0, _ALLOW),
            (_LOAD, 0, 0, _LOWER_HALF_OF_REQUEST),
            (_JUMP_IF_EQUAL, 2, 0, TIOCSTI),
            (_JUMP_IF_EQUAL, 1, 0, TIOCLINUX),
            (_RETURN, 0, 0, _ALLOW),
            (_RETURN, 0, 0, _FAIL_WITH_EPERM),
        ]
        program += [(_JUMP_IF_EQUAL, 0, len(block), convention), *block]
    program.append((_RETURN, 0, 0, _FAIL_WITH_EPERM))
    return b"".join(struct.pack("=HBBI", *instruction) for instruction in program)
