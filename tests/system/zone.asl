// An ACPI thermal zone at 45 degrees. ACPI counts in tenths of a kelvin.
DefinitionBlock ("", "SSDT", 2, "SCOUT", "ZONE", 1)
{
    ThermalZone (\_TZ.ROOM)
    {
        Name (_TMP, 3182)
        Name (_CRT, 3782)
    }
}
